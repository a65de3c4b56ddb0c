//! No tool that ships panics on request, so this one test runs the runtime in its own process, with a tool that does.

use std::{sync::Arc, time::Duration};

use aihummer_model::CallStatus;
use aihummer_runtime::{
    Actor, Availability, Boot, CallContext, CallOptions, Explanation, Invocation, Runtime, Serving, Setup,
    Tool, ToolError, ToolSpec,
};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use crate::harness::{Install, assert_contains};

struct Brittle(ToolSpec);

/// It panics in the stage that `in` names.
struct Attempt(Value);

impl Attempt {
    fn pass(&self, stage: &str) {
        assert_ne!(self.0["in"], stage, "a fault that the test asked for");
    }
}

#[async_trait]
impl Tool for Brittle {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn input_schema(&self) -> Arc<Map<String, Value>> {
        Arc::default()
    }

    fn availability(&self, _: &Setup) -> Availability {
        Availability::On
    }

    fn prepare(self: Arc<Self>, arguments: &Value) -> Result<Box<dyn Invocation>, ToolError> {
        let attempt = Attempt(arguments.clone());
        attempt.pass("prepare");
        Ok(Box::new(attempt))
    }

    async fn check(&self, _: &Setup) -> Result<String, String> {
        Ok(String::new())
    }

    async fn shut_down(&self) {}
}

#[async_trait]
impl Invocation for Attempt {
    fn writes(&self) -> bool {
        self.0["writes"] == true
    }

    async fn explain(&self, _: &CallContext) -> Result<Explanation, ToolError> {
        self.pass("explain");
        Ok(Explanation::default())
    }

    async fn run(self: Box<Self>, context: &CallContext) -> Result<Value, ToolError> {
        // The worst place for it: with the one turn at writing in hand.
        let _turn = context.setup().store.write().await.unwrap();
        self.pass("run");
        Ok(json!({"whole": true}))
    }
}

#[tokio::test]
async fn a_panic_in_a_tool_ends_that_call_only() {
    let install = Install::new().await;
    let key = install.cli(&["agents", "create", "a"]).await;
    let spec = ToolSpec {
        name: "brittle".into(),
        title: "Brittle".into(),
        group: "Test",
        description: String::new(),
        description_ru: "",
        settings: Vec::new(),
        can_write: true,
        open_world: false,
        time_limit: Duration::from_secs(60),
    };
    let boot = Boot {
        data_dir: install.data_dir(),
        database_url: install.postgres_url.clone(),
        master_key: None,
        startup_file: "/dev/null".into(),
        may_create: false,
        variables: Default::default(),
        base_url: "http://localhost".into(),
        tools: vec![Arc::new(Brittle(spec))],
        sources: Vec::new(),
        notifiers: Vec::new(),
        skills: Vec::new(),
        serving: Some(Serving { port: 0, behind_proxy: false, flags: Vec::new() }),
    };
    let runtime = Runtime::open(boot).await.unwrap();
    let caller = runtime.identify(&key).await.unwrap().unwrap();
    let call = async |stage: &str, writes: bool| {
        runtime
            .call_as(&caller, "brittle", json!({"in": stage, "writes": writes}), CallOptions::default())
            .await
    };

    for (gates, stage, writes, status) in [
        ("none", "run", false, CallStatus::Failed),
        ("none", "run", true, CallStatus::Interrupted),
        ("none", "prepare", true, CallStatus::Refused),
        ("*:write", "explain", true, CallStatus::Refused),
    ] {
        runtime.set_setting(&Actor::Cli, "AIHUMMER_APPROVAL_TOOLS", gates).await.unwrap();
        let (broken, beside) = tokio::join!(call(stage, writes), call("nowhere", gates == "none"));
        assert_eq!((broken.status, beside.status), (status, CallStatus::Done), "{stage}");
        assert_contains(broken.error.unwrap().message, "brittle crashed");
    }
    runtime.shut_down().await;
}
