//! MCP's requests, answered from the runtime.

use std::{pin::pin, sync::Arc};

use aihummer_runtime::{CallOptions, Caller, ListFormat, Progress, Runtime, Snapshot};
use axum::http::request::Parts;
use futures::{
    FutureExt, StreamExt,
    future::{Either, join, select},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, DiscoverResult,
        ErrorCode, GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation,
        InitializeRequestParams, InitializeResult, ListPromptsResult, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, Prompt, PromptMessage, Role, ServerCapabilities,
        ServerConfig, SubscriptionFilter, Tool,
    },
    service::{RequestContext, SubscriptionContext},
};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::{changes, result};
use crate::http::Agent;

const MAX_QUEUED_REPORTS: usize = 1024;

type Context = RequestContext<RoleServer>;

pub(super) struct Handler(pub(super) Runtime);

impl Handler {
    async fn view(&self, context: &Context) -> Result<(Arc<Snapshot>, Arc<Caller>), ErrorData> {
        Ok((self.0.snapshot().await.map_err(internal)?, caller(context)?))
    }

    async fn instructions(&self, context: &Context) -> Result<String, ErrorData> {
        self.view(context).await.map(|(snapshot, caller)| snapshot.prompt(&caller.id))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(tools.enable_prompts().enable_prompts_list_changed().build())
            .with_server_info(Implementation::new("aihummer", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        Ok(self.negotiate_initialize(&request)?.with_instructions(self.instructions(&context).await?))
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let info = self.get_info().with_instructions(self.instructions(&context).await?);
        let found = DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info);
        Ok(found.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        refuse_cursor(page)?;
        let (snapshot, caller) = self.view(&context).await?;
        let tools = ListToolsResult::with_all_items(list_tools(&snapshot, &caller));
        Ok(tools.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = caller(&context)?;
        let (reports, mut queue) = mpsc::channel(MAX_QUEUED_REPORTS);
        let options = CallOptions {
            request_tag: Some(json!(context.id).to_string()),
            progress: progress(&context, reports),
            ..CallOptions::default()
        };
        let call =
            self.0.call_as(&caller, &request.name, request.arguments.unwrap_or_default().into(), options);
        let (under_way, mut ended) = oneshot::channel::<()>();
        let call = call.inspect(|_| drop(under_way));
        // The reports that were made go out before the result, which ends the stream.
        let reporting = async {
            while let Either::Left((Some(report), _)) = select(pin!(queue.recv()), &mut ended).await {
                drop(context.peer.notify_progress(report).await);
            }
        };
        // `rmcp` keeps a handler going when its client hangs up.
        let both = context.ct.run_until_cancelled(join(call, reporting)).await;
        let (outcome, ()) = both.ok_or_else(|| internal("The client has left."))?;
        Ok(result::of(&self.0, &caller, outcome).await.into())
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        refuse_cursor(page)?;
        let (snapshot, caller) = self.view(&context).await?;
        let prompts = ListPromptsResult::with_all_items(list_prompts(&snapshot, &caller));
        Ok(prompts.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let (snapshot, caller) = self.view(&context).await?;
        let skill = snapshot.skills_of(&caller.id).find(|skill| skill.slug == request.name);
        let skill =
            skill.ok_or_else(|| ErrorData::invalid_params("This agent has no prompt of that name.", None))?;
        let messages = vec![PromptMessage::new_text(Role::User, &skill.body)];
        Ok(GetPromptResult::new(messages).with_description(&skill.name).into())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let changes = changes::watch(self.0.clone(), caller(subscription.request_context())?)
            .await
            .map_err(internal)?;
        let mut changes = pin!(changes.take_until(subscription.cancelled()));
        while let Some(list) = changes.next().await {
            // The sink refuses the kinds that the client did not ask for.
            drop(match list {
                changes::List::Tools => subscription.sink().notify_tool_list_changed().await,
                changes::List::Prompts => subscription.sink().notify_prompt_list_changed().await,
            });
        }
        Ok(())
    }

    /// `rmcp` takes a known method with unreadable parameters for an unknown one.
    async fn on_custom_request(&self, request: CustomRequest, _: Context) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => {
                ErrorData::invalid_params("tools/call needs a string `name` and an object `arguments`.", None)
            }
            _ => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None),
        })
    }
}

fn list_tools(snapshot: &Snapshot, caller: &Caller) -> Vec<Tool> {
    snapshot
        .tools_of(caller)
        .filter_map(|tool| serde_json::from_str(&tool.listing(ListFormat::Mcp)).ok())
        .collect()
}

pub(super) fn list_prompts(snapshot: &Snapshot, caller: &Caller) -> Vec<Prompt> {
    let listed = snapshot.skills_of(&caller.id).map(|skill| {
        let description = Some(&skill.description).filter(|description| !description.is_empty());
        Prompt::new(&skill.slug, description, None).with_title(&skill.name)
    });
    listed.collect()
}

fn caller(context: &Context) -> Result<Arc<Caller>, ErrorData> {
    let agent = context.extensions.get::<Parts>().and_then(|request| request.extensions.get::<Agent>());
    agent.map(|Agent(caller)| caller.clone()).ok_or_else(|| internal("The request has no agent."))
}

/// A client that reads more slowly than a tool reports misses some reports.
fn progress(context: &Context, reports: mpsc::Sender<ProgressNotificationParam>) -> Option<Progress> {
    let token = context.meta.get_progress_token()?;
    Some(Arc::new(move |done, total, message| {
        let mut report = ProgressNotificationParam::new(token.clone(), done);
        (report.total, report.message) = (total, Some(message.to_owned()).filter(|words| !words.is_empty()));
        drop(reports.try_send(report));
    }))
}

/// Lists come whole.
fn refuse_cursor(page: Option<PaginatedRequestParams>) -> Result<(), ErrorData> {
    page.and_then(|page| page.cursor)
        .map_or(Ok(()), |_| Err(ErrorData::invalid_params("Unknown cursor.", None)))
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
