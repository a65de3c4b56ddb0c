//! The short names by which a model points at elements. None is ever given to a second element.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
};

use serde_json::json;

use super::{Element, Tab};
use crate::{
    browser::fault::{Fault, Result},
    web,
};

#[derive(Clone)]
pub struct References {
    /// Two letters, which tell these from those of an earlier browser or another replica.
    prefix: String,
    last_number: u64,
    elements: Arc<HashMap<String, Element>>,
}

/// Hands out the references of a new snapshot. An element that has not changed keeps the one it had.
pub(super) struct Renewal {
    references: References,
    known: HashMap<String, String>,
    elements: HashMap<String, Element>,
}

impl Default for References {
    fn default() -> Self {
        static SERIES: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(()).into());
        let series = SERIES.fetch_add(1, Ordering::Relaxed);
        let prefix =
            [series / 26, series].iter().map(|place| char::from(b'a' + (place % 26) as u8)).collect();
        Self { prefix, last_number: 0, elements: Arc::default() }
    }
}

impl References {
    pub(super) fn renew(self) -> Renewal {
        let known = self.elements.iter().map(|(reference, element)| (element.identity(), reference.clone()));
        Renewal { known: known.collect(), elements: HashMap::new(), references: self }
    }

    pub async fn find(&self, typed: &str, tab: &Tab) -> Result<Element> {
        let reference = typed.trim().trim_matches(['[', ']']).to_lowercase();
        let stale = |why: &str| {
            let reference = web::excerpt(&reference, 40);
            Fault::refused(
                "stale_reference",
                format!("The reference {reference:?} {why}. Take a new snapshot."),
            )
        };
        let seen = self.elements.get(&reference).filter(|element| element.frame.tab.id == tab.id);
        let seen = seen.ok_or_else(|| stale("is not in the latest snapshot of this tab"))?;
        // Another process numbers its nodes anew, so the load is compared after the node is read.
        let now = async {
            let (is_connected, now) = tokio::try_join!(
                seen.run::<bool>("isConnected", json!([])),
                Element::read(seen.frame.clone(), seen.node)
            )?;
            Ok((is_connected && seen.frame.is_still_shown().await?).then_some(now))
        };
        match now.await {
            Ok(Some(now)) if now.identity() == seen.identity() => Ok(now),
            Ok(Some(_)) => Err(stale("is to an element that has changed or is hidden")),
            Ok(None) | Err(Fault::Protocol(_)) => {
                Err(stale("is to an element that is no longer on the page"))
            }
            Err(fault) => Err(fault),
        }
    }
}

impl Renewal {
    pub fn refer_to(&mut self, element: Element) -> String {
        let reference = self.known.remove(&element.identity()).unwrap_or_else(|| {
            self.references.last_number += 1;
            format!("{}{}", self.references.prefix, self.references.last_number)
        });
        self.elements.insert(reference.clone(), element);
        reference
    }

    pub fn finish(self) -> References {
        References { elements: Arc::new(self.elements), ..self.references }
    }
}
