//! Bringing the skills that come out of the box up to date, while keeping the admin's choices.

use aihummer_model::AdminError;

use super::{
    edit::{read_draft, upsert},
    file, load, slug,
};
use crate::{Runtime, change::SERVER, store::Topic};

/// The text of a `SKILL.md`.
pub struct ShippedSkill(pub &'static [u8]);

impl Runtime {
    pub(crate) async fn refresh_shipped_skills(&self, shipped: &[ShippedSkill]) -> Result<(), AdminError> {
        let mut tx = self.0.store.write().await?;
        let stored = load(&mut tx).await?;
        let (mut names, mut changed) = (Vec::new(), false);
        for ShippedSkill(bytes) in shipped {
            let (name, draft) = file::read(bytes).map_err(AdminError::Unavailable)?;
            let draft = read_draft(&draft)?;
            let current = stored.iter().find(|skill| skill.shipped_as.as_ref() == Some(&name));
            if current.is_none_or(|skill| skill.draft() != draft) {
                // An admin's own skill may have taken the slug of one that is new in this release.
                let free = || slug::unique(&name, |slug| stored.iter().any(|skill| skill.slug == slug));
                let slug = current.map_or_else(free, |skill| skill.slug.clone());
                upsert(&mut tx, &slug, &draft, SERVER, Some(&name)).await?;
                changed = true;
            }
            names.push(name);
        }
        // One that is no longer shipped becomes the admin's own, as agents may rely on it.
        for skill in
            stored.iter().filter(|skill| skill.shipped_as.as_ref().is_some_and(|name| !names.contains(name)))
        {
            upsert(&mut tx, &skill.slug, &skill.draft(), SERVER, None).await?;
            changed = true;
        }
        if changed {
            tx.announce(Topic::Config, "");
            tx.commit().await?;
        }
        Ok(())
    }
}
