mod agent;
mod gateway;
mod person;
mod postgres;
mod scene;
mod stub;

use std::time::Duration;

pub use agent::{Agent, Reply, http};
pub use gateway::{Gateway, Install, Run, binary, run, terminate};
pub use person::Person;
pub use postgres::Postgres;
pub use scene::Scene;
pub use stub::Stub;

/// Waits for something that happens in the background. The limit is only there to end a failing test.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("gave up waiting until {what}");
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in: {text}");
}
