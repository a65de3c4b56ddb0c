//! Whether a sandbox can start here, found by starting one.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use aihummer_runtime::{Availability, Setup};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    language::Language,
    launch,
    sandbox::{Job, START_LIMIT},
    settings::{FOLDERS, Limits},
    view::View,
};
use crate::web;

const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Probe(Arc<Mutex<Option<Attempt>>>);

struct Attempt {
    view: View,
    /// With when it was found. While there is none, calls are let in: each fails by itself if its sandbox does.
    failure: Option<(String, Instant)>,
}

impl Probe {
    pub fn availability(&self, setup: &Setup) -> Availability {
        if launch::bubblewrap().is_none() {
            let remedy = "Install bubblewrap 0.8 or later, as with `apt install bubblewrap`. It needs Linux.";
            return Availability::missing(
                "The sandbox, bubblewrap (bwrap), was not found on PATH.",
                remedy,
                None,
            );
        }
        if let Some(probing) = self.start_if_due(setup).filter(|_| !setup.serving) {
            // A command holds up no call, and gets no second chance to tell the truth.
            drop(probing.join());
        }
        let attempt = self.0.lock();
        let Some((cause, _)) = attempt.as_ref().and_then(|attempt| attempt.failure.as_ref()) else {
            return Availability::On;
        };
        let reason = format!("The sandbox cannot start: {cause}.");
        if setup
            .settings
            .text(&FOLDERS)
            .split(',')
            .any(|named| !named.is_empty() && cause.contains(named.trim()))
        {
            let remedy = format!("List in {} only folders that every user can read.", FOLDERS.key);
            return Availability::missing(reason, remedy, Some(&FOLDERS));
        }
        let remedy = "It needs bubblewrap 0.8 or later, bash, setpriv, and user namespaces: allow those in sysctl, \
                      AppArmor, the systemd unit or the container, as the manual's page on running code shows.";
        Availability::missing(reason, remedy, None)
    }

    /// After a call's sandbox has failed.
    pub fn doubt(&self, setup: &Setup) {
        self.0.lock().take_if(|attempt| attempt.failure.is_none());
        setup.rebuild_catalog();
    }

    fn start_if_due(&self, setup: &Setup) -> Option<thread::JoinHandle<()>> {
        let view = View::of(setup);
        let mut attempt = self.0.lock();
        match attempt.as_mut().filter(|attempt| attempt.view == view) {
            Some(Attempt { failure: Some((_, at)), .. }) if at.elapsed() > RETRY => *at = Instant::now(),
            Some(_) => return None,
            None => *attempt = Some(Attempt { view: view.clone(), failure: None }),
        }
        let (attempt, setup) = (self.0.clone(), setup.clone());
        Some(thread::spawn(move || {
            let failure = version(Language::Shell, &setup).err().map(|cause| (cause, Instant::now()));
            if let Some(attempt) = attempt.lock().as_mut().filter(|attempt| attempt.view == view) {
                attempt.failure = failure;
            }
            setup.rebuild_catalog();
        }))
    }
}

/// Runs a line of the language in a sandbox. It blocks.
pub(super) fn version(language: Language, setup: &Setup) -> Result<String, String> {
    let job = Job {
        language,
        code: language.interpreter().prints_version.into(),
        inputs: Vec::new(),
        limits: Limits { time: START_LIMIT, ..Limits::of(&setup.settings) },
        view: View::of(setup),
        max_file_bytes: 0,
    };
    let finished = job.run(&CancellationToken::new())?;
    let words = |output: &[u8]| web::excerpt(&String::from_utf8_lossy(output), 200);
    match finished.exit_code {
        0 => Ok(words(&finished.stdout)),
        code => {
            Err(format!("{} ended with {code}: {}", language.interpreter().program, words(&finished.stderr)))
        }
    }
}
