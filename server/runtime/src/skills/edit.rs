//! Creating, changing and attaching skills.

use aihummer_model::{AdminError, SkillDraft};
use sqlx::AnyConnection;

use super::{Skill, file};
use crate::{
    Actor, Runtime, now,
    store::{StoreError, sql},
    text::{prefix, read_prose},
};

const MAX_NAME_CHARS: usize = 120;
/// The limit of the `SKILL.md` format.
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_TEXT_CHARS: usize = 100_000;
const MAX_FILE_BYTES: usize = 1 << 20;

pub(super) fn read_draft(draft: &SkillDraft) -> Result<SkillDraft, AdminError> {
    let line = |field, typed, max| {
        let words = read_prose(field, typed, max)?.replace(char::is_control, " ");
        Ok::<_, AdminError>(words.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let draft = SkillDraft {
        name: line("name", &draft.name, MAX_NAME_CHARS)?,
        description: line("description", &draft.description, MAX_DESCRIPTION_CHARS)?,
        text: read_prose("text", &draft.text, MAX_TEXT_CHARS)?,
    };
    match [("name", &draft.name), ("text", &draft.text)].iter().find(|(_, value)| value.is_empty()) {
        Some((field, _)) => Err(AdminError::invalid(field, format!("A skill needs a {field}."))),
        None => Ok(draft),
    }
}

pub(super) async fn upsert(
    db: &mut AnyConnection,
    slug: &str,
    draft: &SkillDraft,
    by: &str,
    shipped_as: Option<&str>,
) -> Result<(), StoreError> {
    sql("INSERT INTO skills (slug, name, description, body, updated_by, updated_at, shipped_as, enabled, version)
         VALUES ($1, $2, $3, $4, $5, $6, $7, 1, 1)
         ON CONFLICT (slug) DO UPDATE SET name = $2, description = $3, body = $4, updated_by = $5, updated_at = $6,
             shipped_as = $7, version = skills.version + 1")
    .bind_all([slug, &draft.name, &draft.description, &draft.text, by])
    .bind(now())
    .bind(shipped_as)
    .execute(db)
    .await
    .map(drop)
}

impl Skill {
    fn require_own(&self) -> Result<&Self, AdminError> {
        let advice = "comes out of the box, so it cannot be edited or deleted. Copy it, or disable it.";
        match self.shipped_as {
            Some(_) => Err(AdminError::Conflict(format!("{} {advice}", self.slug))),
            None => Ok(self),
        }
    }
}

impl Runtime {
    /// Gives its slug.
    pub async fn create_skill(&self, by: &Actor, draft: SkillDraft) -> Result<String, AdminError> {
        self.add_skill(by, &draft.name, &draft).await
    }

    pub async fn copy_skill(&self, by: &Actor, slug: &str) -> Result<String, AdminError> {
        let original = self.snapshot().await?.skill(slug)?.draft();
        let name = format!("{} (copy)", prefix(&original.name, MAX_NAME_CHARS - " (copy)".len()));
        self.create_skill(by, SkillDraft { name, ..original }).await
    }

    /// Adds the skill in a `SKILL.md`. It never replaces one: a taken slug gets a number.
    pub async fn import_skill(&self, by: &Actor, bytes: &[u8]) -> Result<String, AdminError> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(AdminError::invalid(
                "file",
                format!("A SKILL.md can have at most {} MB.", MAX_FILE_BYTES >> 20),
            ));
        }
        let (name, draft) = file::read(bytes).map_err(|why| AdminError::invalid("file", why))?;
        self.add_skill(by, &name, &draft).await
    }

    async fn add_skill(
        &self,
        by: &Actor,
        slug_source: &str,
        draft: &SkillDraft,
    ) -> Result<String, AdminError> {
        let draft = read_draft(draft)?;
        let mut change = self.change(by).await?;
        let slug = change.before.free_slug(slug_source);
        upsert(&mut change.tx, &slug, &draft, by.name(), None).await?;
        change.apply("skill.create", &slug, &draft.name).await.map(|_| slug)
    }

    /// `version` is the one that the editor started from. The slug stays, whatever the new name.
    pub async fn update_skill(
        &self,
        by: &Actor,
        slug: &str,
        version: i64,
        draft: SkillDraft,
    ) -> Result<(), AdminError> {
        let draft = read_draft(&draft)?;
        let mut change = self.change(by).await?;
        let current = change.before.skill(slug)?.require_own()?;
        if current.version != version {
            let message = format!(
                "{} changed this skill while you were editing, so yours was not saved.",
                current.updated_by
            );
            return Err(AdminError::Conflict(message));
        }
        upsert(&mut change.tx, slug, &draft, by.name(), None).await?;
        change.apply("skill.update", slug, &draft.name).await.map(drop)
    }

    pub async fn set_skill_enabled(&self, by: &Actor, slug: &str, enabled: bool) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        change.before.skill(slug)?;
        sql("UPDATE skills SET enabled = $1 WHERE slug = $2")
            .bind(enabled)
            .bind(slug)
            .execute(&mut change.tx)
            .await?;
        change.apply(if enabled { "skill.enable" } else { "skill.disable" }, slug, "").await.map(drop)
    }

    pub async fn delete_skill(&self, by: &Actor, slug: &str) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let name = change.before.skill(slug)?.require_own()?.name.clone();
        sql("DELETE FROM skills WHERE slug = $1").bind(slug).execute(&mut change.tx).await?;
        change.apply("skill.delete", slug, &name).await.map(drop)
    }

    pub async fn attach_skill(
        &self,
        by: &Actor,
        slug: &str,
        agent: &str,
        attached: bool,
    ) -> Result<(), AdminError> {
        let mut change = self.change(by).await?;
        let before = change.before.clone();
        let (skill, agent) = (before.skill(slug)?, before.agent(agent)?);
        let (action, statement) = match attached {
            true => (
                "skill.attach",
                "INSERT INTO agent_skills (agent_id, slug) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            ),
            false => ("skill.detach", "DELETE FROM agent_skills WHERE agent_id = $1 AND slug = $2"),
        };
        sql(statement).bind_all([&agent.id, &skill.slug]).execute(&mut change.tx).await?;
        change.apply(action, slug, &agent.name).await.map(drop)
    }
}
