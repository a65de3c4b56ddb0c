//! Telling approvers of a waiting call. A notice is committed with its call, and sent until it gets
//! through or the call no longer waits.

use aihummer_model::{AdminError, NoticeView};
use futures::StreamExt;
use sqlx::AnyConnection;

use crate::{
    Actor, Event, Notice, Notifier, Runtime, Settings, Setup,
    ids::{HOUR, MINUTE, SECOND},
    now,
    store::{StoreError, Topic, Tx, sql},
};

/// While one server is sending a notice, no other does. If it dies, another tries after this time.
const SENDING: i64 = MINUTE;
const FIRST_RETRY: i64 = 2 * SECOND;
const LONGEST_RETRY: i64 = 10 * MINUTE;
const AT_ONCE: usize = 4;

type NoticeRow = (String, String, i64, Option<i64>, Option<i64>, Option<String>, String, String);

macro_rules! select_notices {
    ($condition:literal) => {
        concat!(
            "SELECT n.call_id, n.channel, n.attempts, n.sent_at, n.retry_at, n.error, c.agent, c.tool
             FROM notices n JOIN calls c ON c.id = n.call_id WHERE ",
            $condition
        )
    };
}

#[derive(sqlx::FromRow)]
struct Due {
    call_id: String,
    channel: String,
    attempts: i64,
    agent: String,
    tool: String,
    status: String,
    expires_at: i64,
}

impl Runtime {
    fn notifiers<'a>(&'a self, settings: &'a Settings) -> impl Iterator<Item = &'a dyn Notifier> {
        self.0.notifiers.iter().map(AsRef::as_ref).filter(|notifier| notifier.is_configured(settings))
    }

    pub(crate) async fn queue_notices(
        &self,
        tx: &mut Tx,
        call_id: &str,
        settings: &Settings,
    ) -> Result<(), StoreError> {
        for channel in self.notifiers(settings).map(|notifier| notifier.channel()).collect::<Vec<_>>() {
            let insert =
                sql("INSERT INTO notices (call_id, channel, retry_at, attempts) VALUES ($1, $2, 0, 0)");
            insert.bind_all([call_id, channel]).execute(tx).await?;
        }
        Ok(())
    }

    pub(crate) async fn send_notices(self) {
        let mut events = self.events();
        while !self.0.stopping.is_cancelled() {
            let due = self.due_notices().await.unwrap_or_default();
            // The cause of a failure is logged where it arises, and the notice stays due.
            futures::stream::iter(due)
                .for_each_concurrent(AT_ONCE, |due| async { drop(self.send_notice(due).await) })
                .await;
            Event::Approvals.or_a_second(&mut events).await;
        }
    }

    /// One for each agent at a time, so that a flood of them delays no other agent's.
    async fn due_notices(&self) -> Result<Vec<Due>, AdminError> {
        let due = sql("SELECT n.call_id, n.channel, n.attempts, c.agent, c.tool, c.status, c.expires_at
                       FROM notices n JOIN calls c ON c.id = n.call_id WHERE n.retry_at <= $1 ORDER BY n.retry_at, n.call_id");
        let mut due: Vec<Due> = due.bind(now()).all(&mut *self.0.store.read().await?).await?;
        let mut seen = std::collections::HashSet::new();
        due.retain(|due| seen.insert((due.agent.clone(), due.channel.clone())));
        Ok(due)
    }

    async fn send_notice(&self, due: Due) -> Result<(), AdminError> {
        let snapshot = self.snapshot().await?;
        let notifier =
            self.notifiers(&snapshot.setup.settings).find(|notifier| notifier.channel() == due.channel);
        let Some(notifier) = notifier.filter(|_| due.status == "pending") else {
            return self.update_notice(&due, due.attempts, None, None).await.map(drop);
        };
        if !self.update_notice(&due, due.attempts + 1, Some(now() + SENDING), None).await? {
            return Ok(());
        }
        let notice = self.notice(&due.call_id, &due.agent, &due.tool, due.expires_at);
        let sent = send(notifier, &notice, &snapshot.setup).await;
        let retry_at =
            sent.is_err().then(|| now() + (FIRST_RETRY << due.attempts.min(16)).min(LONGEST_RETRY));
        let due = Due { attempts: due.attempts + 1, ..due };
        self.update_notice(&due, due.attempts, retry_at, Some(sent)).await.map(drop)
    }

    /// Gives false if another server has moved this notice on since it was read.
    async fn update_notice(
        &self,
        due: &Due,
        attempts: i64,
        retry_at: Option<i64>,
        sent: Option<Result<(), String>>,
    ) -> Result<bool, AdminError> {
        let mut tx = self.0.store.write().await?;
        let updated =
            sql("UPDATE notices SET attempts = $4, retry_at = $5, sent_at = $6, error = COALESCE($7, error)
                           WHERE call_id = $1 AND channel = $2 AND attempts = $3 AND retry_at IS NOT NULL")
            .bind_all([&due.call_id, &due.channel])
            .bind_all([due.attempts, attempts])
            .bind_all([retry_at, matches!(sent, Some(Ok(()))).then(now)])
            .bind(sent.and_then(Result::err))
            .execute(&mut tx)
            .await?;
        tx.announce(Topic::Approval, "");
        tx.commit().await?;
        Ok(updated == 1)
    }

    fn notice(&self, call_id: &str, agent: &str, tool: &str, expires_at: i64) -> Notice {
        let url = format!("{}/admin/approvals/{call_id}", self.base_url()).trim_end_matches('/').into();
        Notice { call_id: call_id.into(), agent: agent.into(), tool: tool.into(), url, expires_at }
    }

    /// Sends a sample through every configured channel, and says that it got through.
    pub async fn send_test_notice(&self) -> Result<String, AdminError> {
        let snapshot = self.snapshot().await?;
        let notifiers: Vec<_> = self.notifiers(&snapshot.setup.settings).collect();
        let notice = self.notice("", "(a test)", "no tool", now() + HOUR);
        for notifier in &notifiers {
            send(*notifier, &notice, &snapshot.setup).await.map_err(AdminError::Conflict)?;
        }
        match notifiers.iter().map(|notifier| notifier.channel()).collect::<Vec<_>>().join(" and ").as_str() {
            "" => Err(AdminError::Conflict("No way of sending notices is set up yet.".into())),
            channels => Ok(format!("A test notice went out by {channels}.")),
        }
    }

    /// Those that have failed so far, for calls that still wait.
    pub async fn failed_notices(&self, by: &Actor) -> Result<Vec<NoticeView>, AdminError> {
        let failed =
            select_notices!("n.retry_at IS NOT NULL AND n.error IS NOT NULL AND c.status = 'pending'");
        let rows: Vec<NoticeRow> = sql(failed).all(&mut *self.0.store.read().await?).await?;
        Ok(rows.into_iter().filter(|(.., agent, tool)| by.may_decide(agent, tool)).map(view).collect())
    }

    pub(super) async fn notices_of(
        db: &mut AnyConnection,
        call_id: &str,
    ) -> Result<Vec<NoticeView>, StoreError> {
        Ok(sql(select_notices!("n.call_id = $1"))
            .bind(call_id)
            .all(db)
            .await?
            .into_iter()
            .map(view)
            .collect())
    }
}

async fn send(notifier: &dyn Notifier, notice: &Notice, setup: &Setup) -> Result<(), String> {
    let sent = notifier.send(notice, setup).await.map_err(|error| setup.settings.secrets.masked(error));
    sent.inspect_err(|error| tracing::warn!(call = notice.call_id, error, "an approval notice failed"))
}

fn view((call_id, channel, attempts, sent_at, retry_at, error, ..): NoticeRow) -> NoticeView {
    NoticeView { call_id, channel, attempts, sent_at, retry_at, error: error.filter(|_| sent_at.is_none()) }
}
