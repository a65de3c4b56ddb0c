use aihummer_model::{ApprovalDetail, Decision};
use clap::Subcommand;

use super::{
    admin::{Admin, BY},
    output::{time, visible},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the calls that wait, oldest first
    List,
    /// Show a call with every argument
    Show { id: String },
    /// Approve a call; a server then runs it
    Approve {
        id: String,
        /// Also let this agent use this tool without asking, for this long
        #[arg(long)]
        allow_minutes: Option<i64>,
    },
    /// Deny a call
    Deny {
        id: String,
        /// The agent reads it
        #[arg(long, default_value = "")]
        reason: String,
    },
}

impl Command {
    pub async fn run(self, admin: Admin) -> anyhow::Result<()> {
        let runtime = &admin.runtime;
        let (id, decision, done) = match self {
            Self::List => {
                let calls = runtime.all_pending(BY).await?;
                return admin.output.table(&calls, ["ID", "AGENT", "TOOL", "ASKED", "CALL"], |call| {
                    [
                        call.id.clone(),
                        call.agent.clone(),
                        call.tool.clone(),
                        time(call.asked_at),
                        call.sentence.clone(),
                    ]
                });
            }
            Self::Show { id } => {
                let call = runtime.approval(BY, &id).await?;
                return admin.output.item(&call, &describe(&call));
            }
            Self::Approve { id, allow_minutes: None } => (id, Decision::Approve, "Approved"),
            Self::Approve { id, allow_minutes: Some(minutes) } => {
                (id, Decision::Allow { minutes }, "Approved and allowed")
            }
            Self::Deny { id, reason } => (id, Decision::Deny { reason }, "Denied"),
        };
        let call = runtime.approval(BY, &id).await?;
        let will_be_refused = call.blocked.filter(|_| !matches!(decision, Decision::Deny { .. }));
        runtime.decide(BY, &[id], decision).await?;
        let note = will_be_refused.map(|why| format!("It will be refused all the same: {why}"));
        admin.changed(&format!("{done}: {}", visible(&call.summary.sentence)), note.as_slice())
    }
}

fn describe(call: &ApprovalDetail) -> String {
    let summary = &call.summary;
    let head = [
        summary.sentence.clone(),
        format!("{} asks for {}; it is {}.", summary.agent, summary.tool, summary.status),
    ];
    let facts =
        call.arguments.iter().chain(&call.context).map(|fact| format!("  {}: {}", fact.label, fact.value));
    let lines = head.into_iter().chain(facts).chain(call.blocked.clone()).chain(summary.error.clone());
    lines.map(|line| visible(&line)).collect::<Vec<_>>().join("\n")
}
