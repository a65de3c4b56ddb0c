//! Agents, their keys, and the callers that those identify.

pub(crate) mod devices;

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use aihummer_model::{AdminError, AgentDetail, AgentProfile, AgentView, IssuedKey, Listing};
use sqlx::AnyConnection;

use crate::{
    Actor, Runtime, Snapshot,
    catalog::is_plumbing,
    gates::Gates,
    ids::{MINUTE, digest, new_id, new_token},
    now,
    patterns::Patterns,
    store::{StoreError, sql},
    text::{not_found, read_name, read_prose},
};

const KEY_PREFIX: &str = "ah-";
const KEY_HINT_CHARS: usize = 7;
const MAX_INSTRUCTION_CHARS: usize = 100_000;

/// Who makes a call: an agent, or an admin at the console.
pub struct Caller {
    pub id: String,
    pub name: String,
    /// Changes with the agent's key, or when the admin's logins end.
    pub(crate) credential: String,
    pub(crate) gates: Gates,
    pub(crate) listing: Listing,
    tools: Patterns,
    use_noted_at: AtomicI64,
}

impl Caller {
    pub(crate) fn new(id: &str, name: String, credential: String, tools: &str, gates: &str) -> Self {
        let (tools, gates) = (Patterns::new(tools), Gates::new(gates));
        Self {
            id: id.into(),
            name,
            credential,
            gates,
            listing: Listing::Full,
            tools,
            use_noted_at: AtomicI64::new(0),
        }
    }

    pub(crate) fn may_call(&self, tool: &str) -> bool {
        self.tools.matches(tool) || is_plumbing(tool)
    }
}

#[derive(sqlx::FromRow)]
pub(crate) struct Agent {
    pub(crate) id: String,
    pub(crate) name: String,
    key_hash: Option<String>,
    key_hint: String,
    tools: String,
    gates: String,
    listing: String,
    pub(crate) instructions: String,
    created_at: i64,
}

pub(crate) async fn load(db: &mut AnyConnection) -> Result<Vec<Agent>, StoreError> {
    sql("SELECT id, name, key_hash, key_hint, tools, gates, listing, instructions, created_at FROM agents ORDER BY name_lower")
        .all(db)
        .await
}

impl Agent {
    pub(crate) fn caller(&self) -> Option<Caller> {
        let caller =
            Caller::new(&self.id, self.name.clone(), self.key_hash.clone()?, &self.tools, &self.gates);
        Some(Caller { listing: self.listing(), ..caller })
    }

    fn listing(&self) -> Listing {
        self.listing.parse().unwrap_or_default()
    }
}

impl Snapshot {
    pub(crate) fn agent(&self, name: &str) -> Result<&Agent, AdminError> {
        let wanted = name.trim().to_lowercase();
        (self.agents.iter().find(|agent| agent.name.to_lowercase() == wanted))
            .ok_or_else(|| not_found("agent", name, self.agent_names()))
    }

    pub(crate) fn agent_names(&self) -> Vec<&str> {
        self.agents.iter().map(|agent| agent.name.as_str()).collect()
    }

    fn read_tools(&self, typed: &str, before: &str) -> Result<String, AdminError> {
        Patterns::read(typed, before, "tool", &self.catalog.names())
            .map_err(|why| AdminError::invalid("tools", why))
    }

    fn read_gates(&self, typed: &str, before: &str) -> Result<String, String> {
        if typed.trim().is_empty() {
            return Ok(String::new());
        }
        let gates = Gates::read(typed).map_err(|expected| format!("Expected {expected}."))?;
        Gates::new(&gates).require_known(&Gates::new(before), &self.catalog.gateable())?;
        Ok(gates)
    }

    fn view_agent(&self, agent: &Agent, last_used: &[(String, i64)]) -> AgentView {
        AgentView {
            name: agent.name.clone(),
            key_hint: agent.key_hint.clone(),
            revoked: agent.key_hash.is_none(),
            created_at: agent.created_at,
            last_used_at: last_used.iter().find(|(id, _)| *id == agent.id).map(|(_, at)| *at),
            profile: AgentProfile {
                tools: agent.tools.clone(),
                gates: agent.gates.clone(),
                instructions: agent.instructions.clone(),
                listing: agent.listing(),
            },
            skills: self.skills_attached_to(&agent.id).map(|skill| skill.slug.clone()).collect(),
        }
    }
}

impl Runtime {
    /// The agent that holds this key, if any does. It reads no row.
    pub async fn identify(&self, key: &str) -> Result<Option<Arc<Caller>>, AdminError> {
        let caller = self.snapshot().await?.callers.get(&digest(key)).cloned();
        if let Some(caller) = &caller
            && now() - caller.use_noted_at.load(Ordering::Relaxed) > MINUTE
        {
            caller.use_noted_at.store(now(), Ordering::Relaxed);
            self.0.recorder.note_use(&caller.id);
        }
        Ok(caller)
    }

    pub async fn agents(&self) -> Result<Vec<AgentView>, AdminError> {
        let (snapshot, last_used) = (self.snapshot().await?, self.last_used().await?);
        Ok(snapshot.agents.iter().map(|agent| snapshot.view_agent(agent, &last_used)).collect())
    }

    pub async fn agent(&self, name: &str) -> Result<AgentDetail, AdminError> {
        let (snapshot, last_used) = (self.snapshot().await?, self.last_used().await?);
        let agent = snapshot.agent(name)?;
        let caller = agent.caller();
        let names = |caller| snapshot.listed(caller, false).map(|tool| tool.spec().name.clone()).collect();
        Ok(AgentDetail {
            agent: snapshot.view_agent(agent, &last_used),
            prompt: snapshot.prompt(&agent.id),
            callable: caller.as_ref().map(names).unwrap_or_default(),
            searches: caller.as_ref().is_some_and(|caller| snapshot.searches(caller)),
        })
    }

    async fn last_used(&self) -> Result<Vec<(String, i64)>, StoreError> {
        let mut db = self.0.store.read().await?;
        sql("SELECT id, last_used_at FROM agents WHERE last_used_at IS NOT NULL").all(&mut db).await
    }

    pub async fn create_agent(&self, by: &Actor, name: &str, tools: &str) -> Result<IssuedKey, AdminError> {
        let name = read_name(name)?;
        let mut change = self.change(by).await?;
        if change.before.agent(name).is_ok() {
            return Err(AdminError::invalid("name", format!("There is already an agent named {name}.")));
        }
        let (tools, key) = (change.before.read_tools(tools, "")?, new_key());
        sql("INSERT INTO agents (id, name, name_lower, key_hash, key_hint, tools, created_at, gates, instructions)
             VALUES ($1, $2, $3, $4, $5, $6, $7, '', '')")
        .bind_all([new_id().as_str(), name, &name.to_lowercase(), &digest(&key), &key[..KEY_HINT_CHARS], &tools])
        .bind(now())
        .execute(&mut change.tx)
        .await?;
        change.apply("agent.create", name, &format!("tools: {tools}")).await?;
        Ok(IssuedKey { agent: name.into(), key })
    }

    pub async fn update_agent(
        &self,
        by: &Actor,
        name: &str,
        profile: AgentProfile,
    ) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let before = change.before.clone();
        let agent = before.agent(name)?;
        let tools = before.read_tools(&profile.tools, &agent.tools)?;
        let gates = before
            .read_gates(&profile.gates, &agent.gates)
            .map_err(|why| AdminError::invalid("gates", why))?;
        let instructions = read_prose("instructions", &profile.instructions, MAX_INSTRUCTION_CHARS)?;
        sql("UPDATE agents SET tools = $1, gates = $2, instructions = $3, listing = $4 WHERE id = $5")
            .bind_all([&tools, &gates, &instructions, &profile.listing.to_string(), &agent.id])
            .execute(&mut change.tx)
            .await?;
        let edited = if instructions == agent.instructions { "" } else { "; instructions edited" };
        change
            .apply(
                "agent.update",
                &agent.name,
                &format!("tools: {tools}; gates: {gates:?}; listing: {}{edited}", profile.listing),
            )
            .await
            .map(drop)
    }

    /// The old key stops working at once. This is also how a revoked agent gets a key again.
    pub async fn rotate_agent(&self, by: &Actor, name: &str) -> Result<IssuedKey, AdminError> {
        let key = new_key();
        Ok(IssuedKey { agent: self.replace_key(by, name, Some(&key), "agent.rotate").await?, key })
    }

    pub async fn revoke_agent(&self, by: &Actor, name: &str) -> Result<(), AdminError> {
        self.replace_key(by, name, None, "agent.revoke").await.map(drop)
    }

    async fn replace_key(
        &self,
        by: &Actor,
        name: &str,
        key: Option<&str>,
        action: &str,
    ) -> Result<String, AdminError> {
        let mut change = self.change(by).await?;
        let before = change.before.clone();
        let agent = before.agent(name)?;
        sql("UPDATE agents SET key_hash = $1, key_hint = $2, last_used_at = NULL WHERE id = $3")
            .bind(key.map(digest))
            .bind_all([key.map_or("", |key| &key[..KEY_HINT_CHARS]), &agent.id])
            .execute(&mut change.tx)
            .await?;
        sql("DELETE FROM allowances WHERE caller_id = $1").bind(&agent.id).execute(&mut change.tx).await?;
        change.apply(action, &agent.name, "").await?;
        Ok(agent.name.clone())
    }
}

fn new_key() -> String {
    format!("{KEY_PREFIX}{}", new_token())
}
