//! Which of a source's operations are tools: picking them, holding those that change, and accepting them.

use std::{collections::HashSet, sync::Arc};

use aihummer_model::{AdminError, Effects, HeldTool};
use wildmatch::WildMatch;

use super::{
    Definition, Source,
    connection::Connection,
    rows::{self, Delta, Offer, Row, State},
};
use crate::{
    Actor, Change, Runtime, change::SERVER, did_you_mean, gates::Gates, not_found, now, patterns,
    settings::builtin::APPROVAL_TOOLS, store::sql,
};

const HELD: &str = "AND picked = 1 AND state IN ('new', 'changed')";

/// For each row, whether the list names it: as a tool, with or without its source's name, or by its id.
pub(super) fn pick(source: &str, rows: &[Row], typed: &str) -> Result<Vec<bool>, AdminError> {
    let refuse = |why: String| AdminError::invalid("only", why);
    let list = patterns::tidy(typed)
        .ok_or_else(|| refuse("Name at least one operation, or write * for all or none.".into()))?;
    let ids: Vec<String> = rows.iter().map(|row| row.operation.to_lowercase()).collect();
    let mut picks = vec![false; rows.len()];
    for entry in patterns::entries(&list) {
        // A whole name means that tool alone, even if it is the end of another's.
        if let Some(at) = rows.iter().position(|row| row.name == entry) {
            picks[at] = true;
            continue;
        }
        let (pattern, mut is_used) = (WildMatch::new(entry), entry == "*");
        for ((row, id), picked) in rows.iter().zip(&ids).zip(&mut picks) {
            if [&row.name, &row.name[source.len() + 1..], id].iter().any(|name| pattern.matches(name)) {
                (*picked, is_used) = (true, true);
            }
        }
        if !is_used {
            let hint = did_you_mean(entry, rows.iter().map(|row| row.name.as_str()));
            return Err(refuse(format!("{entry:?} matches no operation.{hint}")));
        }
    }
    Ok(picks)
}

impl Runtime {
    /// Makes tools of the operations that the list names, and of no others.
    pub async fn pick_operations(&self, by: &Actor, name: &str, only: &str) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        let source = change.before.source(name)?.clone();
        let id = &source.stored.id;
        let rows = rows::load(&mut change.tx, id, "").await?;
        let picks = pick(source.name(), &rows, only)?;
        let count = picks.iter().filter(|picked| **picked).count();
        let update = sql("UPDATE sources SET takes_all = $2 WHERE id = $1");
        update.bind(id).bind(count == rows.len()).execute(&mut change.tx).await?;

        // An operation that is not picked follows its source with no review.
        sql("DELETE FROM allowances WHERE tool IN (SELECT name FROM source_tools WHERE source_id = $1 AND picked = 0)")
            .bind(id)
            .execute(&mut change.tx)
            .await?;
        let flipped = rows.into_iter().zip(picks).filter(|(row, picked)| (row.picked != 0) != *picked);
        let flipped: Vec<Row> = flipped.map(|(row, picked)| Row { picked: picked.into(), ..row }).collect();
        rows::save(&mut change.tx, id, &flipped).await?;
        let added: Vec<&Row> = flipped.iter().filter(|row| row.picked != 0).collect();
        let mut effects = self.gate_writes(&mut change, source.name(), &added).await?;
        effects.extend(change.apply("source.pick", source.name(), &format!("tools: {count}")).await?);
        Ok(effects)
    }

    /// Reads the source again, or this newer document of it.
    pub async fn refresh_source(
        &self,
        by: &Actor,
        name: &str,
        document: Option<Vec<u8>>,
    ) -> Result<Effects, AdminError> {
        let read = self.snapshot().await?.source(name)?.clone();
        let found = self.discover(&read.stored.config, document).await?;
        let mut change = self.change(by).await?;
        let source = change.before.source(name)?.clone();
        if source.connection.binding != read.connection.binding {
            return Err(AdminError::Conflict("The source was changed meanwhile. Try again.".into()));
        }
        sql("UPDATE sources SET remarks = $2, read_at = $3 WHERE id = $1")
            .bind_all([&source.stored.id, &serde_json::json!(found.remarks).to_string()])
            .bind(now())
            .execute(&mut change.tx)
            .await?;
        let detail = self.reconcile(&mut change, &source, &found.offers).await?;
        change.apply("source.refresh", source.name(), &detail).await
    }

    pub(super) async fn take_report(
        &self,
        connection: &Arc<Connection>,
        operations: Vec<Definition>,
    ) -> Result<(), AdminError> {
        let offers =
            rows::offers(operations, &connection.secrets_in_definitions()).map_err(AdminError::Conflict)?;
        let rows = rows::load(&mut *self.0.store.read().await?, &connection.source_id, "").await?;
        if !connection.config.command.is_empty() {
            *connection.unaccepted.lock() = rows::differing(&rows, &offers);
        }
        if Delta::between(&rows, &offers).is_empty() {
            // Another replica may have stored the same news a moment ago.
            return self.catch_up().await.map(drop);
        }
        let mut change = self.change_by_name(SERVER).await?;
        if !self.runs(connection) {
            return Ok(());
        }
        let source = change.before.source(&connection.config.name)?.clone();
        let detail = self.reconcile(&mut change, &source, &offers).await?;
        // At once, not after the lease: calls are being admitted meanwhile.
        change.record("source.change", source.name(), &detail).await?;
        change.commit_now().await
    }

    /// Says what it found.
    async fn reconcile(
        &self,
        change: &mut Change<'_>,
        source: &Source,
        offers: &[Offer],
    ) -> Result<String, AdminError> {
        let id = &source.stored.id;
        let rows = rows::load(&mut change.tx, id, "").await?;
        let Delta { mut changed, dropped, unknown } = Delta::between(&rows, offers);
        let detail = format!("{} new, {} changed, {} dropped", unknown.len(), changed.len(), dropped.len());
        rows::delete(&mut change.tx, &dropped).await?;
        let new = rows::named(source.name(), &unknown, self.taken_names(&mut change.tx).await?);
        changed.extend(new.into_iter().map(|row| match source.stored.takes_all {
            true => Row { picked: 1, state: State::New, ..row },
            false => row,
        }));
        rows::save(&mut change.tx, id, &changed).await?;
        Ok(detail)
    }

    pub async fn held_tools(&self, name: &str) -> Result<Vec<HeldTool>, AdminError> {
        let id = self.snapshot().await?.source(name)?.stored.id.clone();
        Ok(rows::load(&mut *self.0.store.read().await?, &id, HELD).await?.iter().map(Row::held).collect())
    }

    /// Each tool is named as in [`HeldTool::seen`], so that nothing is accepted unseen.
    pub async fn accept_tools(&self, by: &Actor, name: &str, seen: &[String]) -> Result<Effects, AdminError> {
        let mut change = self.change(by).await?;
        let source = change.before.source(name)?.clone();
        let held = rows::load(&mut change.tx, &source.stored.id, HELD).await?;
        let (mut accepted, mut to_gate) = (Vec::new(), Vec::new());
        for token in seen.iter().collect::<HashSet<_>>() {
            let tool = token.split('@').next().unwrap_or_default();
            let row = (held.iter().find(|row| row.name == tool))
                .ok_or_else(|| not_found("held tool", tool, held.iter().map(|row| row.name.as_str())))?;
            if row.seen() != *token {
                return Err(AdminError::Conflict(format!("{tool} has changed again. Review it anew.")));
            }
            let shape = row.offered().unwrap_or_else(|| row.shape.clone());
            let next = Row { state: State::Accepted, shape, offered: None, ..row.clone() };
            if row.state == State::New || (row.shape.read_only != 0 && next.shape.read_only == 0) {
                to_gate.push(next.clone());
            }
            sql("DELETE FROM allowances WHERE tool = $1").bind(tool).execute(&mut change.tx).await?;
            accepted.push(next);
        }
        rows::save(&mut change.tx, &source.stored.id, &accepted).await?;
        let to_gate: Vec<&Row> = to_gate.iter().collect();
        let mut effects = self.gate_writes(&mut change, source.name(), &to_gate).await?;
        let detail = crate::text::shorten(&seen.join(", "), 500);
        effects.extend(change.apply("source.accept", source.name(), &detail).await?);
        Ok(effects)
    }

    /// These tools inherit no exemption, and those that write are gated until the admin says otherwise.
    pub(super) async fn gate_writes(
        &self,
        change: &mut Change<'_>,
        source: &str,
        rows: &[&Row],
    ) -> Result<Effects, AdminError> {
        let new: Vec<&str> = rows.iter().map(|row| row.name.as_str()).collect();
        let writing = rows.iter().filter(|row| row.shape.read_only == 0).map(|row| row.name.as_str());
        let gates = Gates::new(change.before.setup.settings.text(&APPROVAL_TOOLS));
        let Some(list) = gates.covering(&format!("{source}_*"), &new, &writing.collect::<Vec<_>>()) else {
            return Ok(Effects::new());
        };
        self.write_setting(change, &APPROVAL_TOOLS, list.clone()).await?;
        Ok(vec![format!("{} did not cover its new tools, and is now {list}.", APPROVAL_TOOLS.key)])
    }
}
