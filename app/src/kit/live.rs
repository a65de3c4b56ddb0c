//! Data that is rendered on the server and then kept fresh. An event is only a cue to fetch again, so a
//! missed one loses nothing.

use std::pin::Pin;
use std::sync::Arc;

use aihummer_model::AdminError;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{browser, empty};
use crate::{Failure, Reply};

/// A fetch that tracks one of these runs again when the server says that its subject has changed.
#[derive(Clone, Copy, Default)]
pub struct Cues {
    pub config: Trigger,
    pub approvals: Trigger,
    pub activity: Trigger,
}

impl Cues {
    pub fn notify_all(self) {
        for cue in [self.config, self.approvals, self.activity] {
            cue.notify();
        }
    }
}

pub fn cues() -> Cues {
    expect_context()
}

type Job = Pin<Box<dyn Future<Output = ()>>>;

/// Runs a job whenever what `plan` reads has changed: one at a time, and of those that wait only the newest.
fn on_change(plan: Box<dyn Fn() -> Job>) {
    let slot = std::rc::Rc::new((std::cell::Cell::new(false), std::cell::Cell::new(None)));
    Effect::new(move |ran: Option<()>| {
        let job = plan();
        if ran.is_none() {
            return;
        }
        let slot = slot.clone();
        slot.1.set(Some(job));
        if !slot.0.replace(true) {
            spawn_local(async move {
                let (busy, waiting) = &*slot;
                while let Some(job) = waiting.take() {
                    job.await;
                }
                busy.set(false);
            });
        }
    });
}

/// Hands `take` a new answer whenever a cue or a signal that `fetch` reads has changed.
pub fn follow<T, F>(fetch: impl Fn() -> F + 'static, take: impl Fn(Reply<T>) + Copy + 'static)
where
    F: Future<Output = Reply<T>> + 'static,
{
    on_change(Box::new(move || {
        let reply = fetch();
        Box::pin(async move {
            match reply.await {
                Err(Failure(AdminError::LoggedOut)) => browser::leave(),
                // What is on the page stays; the frame says that the connection is lost.
                Err(Failure(AdminError::Unavailable(_))) => {}
                reply => take(reply),
            }
        })
    }));
}

/// Builds `render`'s view once, over data that stays fresh, so that focus and typed text outlive an update.
/// Everything follows the `config` cue. Do not nest it: both halves must number their resources alike.
pub fn live<T, F>(
    fetch: impl Fn() -> F + 'static,
    render: impl Fn(Memo<T>) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Reply<T>> + Send + 'static,
{
    let first: Pin<Box<dyn Future<Output = Reply<T>> + Send>> = Box::pin(untrack(&fetch));
    let first = ArcOnceResource::new(first);
    let latest = RwSignal::new(None::<T>);
    let failure = RwSignal::new(None::<Failure>);
    let take = move |reply: Reply<T>| {
        let failed = reply.map(|value| latest.try_set(Some(value))).err();
        failure.try_maybe_update(|failure| (*failure != failed, *failure = failed));
    };
    let config = cues().config;
    follow(
        move || {
            config.track();
            fetch()
        },
        take,
    );
    suspend(
        Box::pin(async move {
            let first = first.await;
            if latest.try_with_untracked(Option::is_none) == Some(true) {
                take(first);
            }
        }),
        Box::new(move || match (failure.get(), latest.get_untracked()) {
            (None, Some(first)) => {
                untrack(|| render(Memo::new(move |_| latest.get().unwrap_or_else(|| first.clone()))))
            }
            (failure, _) => failure.map(failed).into_any(),
        }),
    )
}

fn suspend(
    ready: Pin<Box<dyn Future<Output = ()> + Send>>,
    content: Box<dyn Fn() -> AnyView + Send + Sync>,
) -> AnyView {
    let content = Suspend::new(async move {
        ready.await;
        dynamic(content)
    });
    view! { <Suspense fallback=|| view! { <p class="loading">"Loading…"</p> }>{content}</Suspense> }
        .into_any()
}

fn failed(failure: Failure) -> AnyView {
    #[cfg(feature = "ssr")]
    set_status(&failure);
    empty("alert", "This cannot be shown", failure.0.to_string())
}

#[cfg(feature = "ssr")]
pub fn set_status(failure: &Failure) {
    if let (Some(response), Ok(status)) =
        (use_context::<leptos_axum::ResponseOptions>(), failure.status().try_into())
    {
        response.set_status(status);
    }
}

/// A part of a page that is rendered again when what it reads changes. All such parts share one type,
/// which keeps the wasm small.
pub fn dynamic(render: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    fn erased(render: Box<dyn Fn() -> AnyView + Send + Sync>) -> AnyView {
        (move || render()).into_any()
    }
    erased(Box::new(render))
}

/// A list in which each row keeps its elements, and is rendered again only when its own item changes.
pub fn rows<T>(
    items: impl Fn() -> Vec<T> + Send + Sync + 'static,
    key: fn(&T) -> &str,
    render: impl Fn(T) -> AnyView + Clone + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
{
    let items = Memo::new(move |_| items());
    keyed(
        Box::new(move || items.with(|items| items.iter().map(|item| key(item).to_owned()).collect())),
        Arc::new(move |id| {
            let item = Memo::new(move |last: Option<&Option<T>>| {
                let found = items.with(|items| items.iter().find(|item| key(item) == id).cloned());
                found.or_else(|| last.cloned().flatten())
            });
            let render = render.clone();
            dynamic(move || item.get().map(&render).into_any())
        }),
    )
}

fn keyed(
    keys: Box<dyn Fn() -> Vec<String> + Send + Sync>,
    row: Arc<dyn Fn(String) -> AnyView + Send + Sync>,
) -> AnyView {
    view! { <For each=keys key=String::clone children=move |key| row(key) /> }.into_any()
}

/// A list that its reader can hold: while `held`, `merge` says how fresh items join those on the page.
/// `items` also names the filter that they came by, and a new filter starts afresh.
pub fn holdable<T, K>(
    items: impl Fn() -> (K, Vec<T>) + Send + Sync + 'static,
    held: impl Fn() -> bool + Send + Sync + 'static,
    merge: fn(&[T], Vec<T>) -> Vec<T>,
) -> Memo<Vec<T>>
where
    T: Clone + PartialEq + Send + Sync + 'static,
    K: PartialEq + Send + Sync + 'static,
{
    let state = Memo::new(move |last: Option<&(K, Vec<T>)>| match (items(), held(), last) {
        ((filter, fresh), true, Some((same, shown))) if filter == *same && !shown.is_empty() => {
            (filter, merge(shown, fresh))
        }
        (fresh, ..) => fresh,
    });
    Memo::new(move |_| state.read().1.clone())
}

pub fn when(condition: bool, render: impl FnOnce() -> AnyView) -> AnyView {
    condition.then(render).into_any()
}

pub fn each<T>(items: impl IntoIterator<Item = T>, render: impl FnMut(T) -> AnyView) -> AnyView {
    items.into_iter().map(render).collect::<Vec<_>>().into_any()
}

/// A yes or no that wakes its readers only when it flips.
pub fn flag(test: impl Fn() -> bool + Send + Sync + 'static) -> Memo<bool> {
    Memo::new(move |_| test())
}
