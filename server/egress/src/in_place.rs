//! Keeping a connection's task on its thread.
//!
//! hyper wakes its own task for each body that it passes on. Tokio takes that for a yield: it queues the task and
//! wakes a second thread, which costs more than a small request does.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::task::AtomicWaker;

/// After this many polls in a row the task does yield, so that it starves no other.
const MAX_POLLS: usize = 4;

const WAITING: u8 = 0;
const POLLING: u8 = 1;
const WOKEN_MEANWHILE: u8 = 2;

#[derive(Default)]
struct Bell {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.compare_exchange(POLLING, WOKEN_MEANWHILE, SeqCst, SeqCst) == Err(WAITING) {
            self.task.wake();
        }
    }
}

/// Stands between a task and the work that it polls.
pub(crate) struct InPlace {
    bell: Arc<Bell>,
    waker: Waker,
}

impl InPlace {
    pub fn new() -> Self {
        let bell = Arc::new(Bell::default());
        Self { waker: bell.clone().into(), bell }
    }

    /// Once `work` is ready, nothing that it left behind wakes the task.
    pub fn poll<T>(&self, task: &Context, mut work: impl FnMut(&mut Context) -> Poll<T>) -> Poll<T> {
        let Self { bell, waker } = self;
        bell.task.register(task.waker());
        for _ in 0..MAX_POLLS {
            bell.state.swap(POLLING, SeqCst);
            let outcome = work(&mut Context::from_waker(waker));
            if outcome.is_ready() {
                bell.task.take();
            }
            if bell.state.swap(WAITING, SeqCst) == POLLING || outcome.is_ready() {
                return outcome;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Polls `work` again at once if it was woken while it was being polled.
pub async fn in_place<T>(work: impl Future<Output = T>) -> T {
    let (mut work, in_place) = (pin!(work), InPlace::new());
    poll_fn(|task| in_place.poll(task, |context| work.as_mut().poll(context))).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wake_is_lost_and_an_endless_waker_still_yields() {
        #[derive(Default)]
        struct Count(AtomicU8);
        impl Wake for Count {
            fn wake(self: Arc<Self>) {
                self.0.fetch_add(1, SeqCst);
            }
        }
        for (own_wakes, expected_polls, expected_yields) in [(0, 1, 0), (2, 3, 0), (usize::MAX, MAX_POLLS, 1)]
        {
            let (wakes, seen) = (Arc::new(Count::default()), parking_lot::Mutex::new(Vec::new()));
            let mut work = pin!(in_place(poll_fn(|context| {
                let mut seen = seen.lock();
                seen.push(context.waker().clone());
                if seen.len() <= own_wakes {
                    context.waker().wake_by_ref();
                }
                Poll::<()>::Pending
            })));
            assert!(work.as_mut().poll(&mut Context::from_waker(&wakes.clone().into())).is_pending());
            assert_eq!((seen.lock().len(), wakes.0.load(SeqCst)), (expected_polls, expected_yields));
            seen.lock()[0].wake_by_ref();
            assert_eq!(wakes.0.load(SeqCst), expected_yields + 1);
        }
    }
}
