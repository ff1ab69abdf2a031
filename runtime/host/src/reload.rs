//! Following a project's files while it runs.
//!
//! One task owns the [`Loader`]. It waits for changes, imports and the supervisor all at once, so none of them holds up
//! another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_kernel::Error;
use tokio::sync::{mpsc, oneshot};

use crate::StartError;
use crate::config::Provided;
use crate::loader::{Loader, Plan};
use crate::runtime::Shared;
use crate::watch::Watcher;

/// How often a plugin that could not be imported is tried again.
const RETRY: Duration = Duration::from_secs(30);

/// How long a new list waits for an import. After that it goes to the supervisor with that plugin listed as broken.
const IMPORT_WAIT: Duration = Duration::from_millis(500);

/// A call of [`Runtime::reload`](crate::Runtime::reload), which waits for its answer.
pub(crate) type Request = oneshot::Sender<Result<(), StartError>>;

pub(crate) struct Reloader {
    shared: Arc<Shared>,
    loader: Loader,
    watcher: Option<Watcher>,
    watched: Vec<PathBuf>,
    /// Whether the wanted list may differ from the one that the supervisor has.
    has_new_list: bool,
    /// Whether `config.updated` is to be published once that list has been applied.
    has_new_config: bool,
    /// The supervisor's work on the last list.
    applying: Option<BoxFuture<'static, Result<(), Error>>>,
    /// Why the supervisor refused the last list.
    failure: Option<Error>,
    waiting: Vec<Request>,
}

impl Reloader {
    pub fn new(shared: Arc<Shared>, loader: Loader) -> Self {
        Self {
            shared,
            loader,
            watcher: None,
            watched: Vec::new(),
            has_new_list: false,
            has_new_config: false,
            applying: None,
            failure: None,
            waiting: Vec::new(),
        }
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Request>) {
        loop {
            // A file may have changed before it was watched, so a new set of paths is followed by another reading.
            while self.update_watcher() {
                self.read_files();
            }
            let list_due = self.list_due();
            if list_due.is_some_and(|due| due <= Instant::now()) {
                self.send_list();
                continue;
            }
            self.answer_if_done();

            let next_removal = self.loader.next_removal();
            let retry = self.loader.has_failed_import().then(|| Instant::now() + RETRY);
            tokio::select! {
                request = requests.recv() => {
                    let Some(request) = request else { return };
                    self.waiting.push(request);
                    self.read_files();
                }
                () = changed(&mut self.watcher) => self.read_files(),
                () = sleep_until(next_removal) => self.read_files(),
                () = sleep_until(retry) => self.loader.begin_imports(),
                () = sleep_until(list_due) => {}
                is_new = self.loader.finish_import() => self.has_new_list |= is_new,
                outcome = applied(&mut self.applying) => self.finish_applying(outcome),
            }
        }
    }

    /// Makes the watcher follow the paths that matter now, and says whether those are other ones than before.
    fn update_watcher(&mut self) -> bool {
        // Even a runtime that does not watch has to see whether an absent file comes back.
        if !self.loader.watches() && self.loader.next_removal().is_none() {
            self.watcher = None;
            self.watched.clear();
            return false;
        }
        let paths = self.loader.watched();
        if paths == self.watched {
            return false;
        }
        self.watched = paths;
        if self.watcher.is_none() {
            match Watcher::new() {
                Ok(watcher) => self.watcher = Some(watcher),
                Err(error) => tracing::error!("changes will not be reloaded: {error}"),
            }
        }
        let Some(watcher) = &mut self.watcher else { return false };
        watcher.watch(self.watched.clone());
        true
    }

    fn read_files(&mut self) {
        if let Some(watcher) = &self.watcher {
            for path in watcher.take_changed_paths() {
                self.loader.note_change(&path);
            }
        }
        let changes = self.loader.read_config();
        self.loader.begin_imports();
        self.has_new_list = true;
        self.has_new_config |= changes.documents;
        // A new denial waits for no import.
        if changes.rules {
            self.send_list();
        }
    }

    /// When the new list is to go to the supervisor, if there is one.
    fn list_due(&self) -> Option<Instant> {
        if !self.has_new_list {
            return None;
        }
        match self.loader.latest_import_start() {
            Some(start) => Some(start + IMPORT_WAIT),
            None => Some(Instant::now()),
        }
    }

    /// Gives the supervisor the wanted list. It supersedes any that the supervisor is still working on.
    fn send_list(&mut self) {
        self.has_new_list = false;
        *self.shared.stale_config.lock() = self.loader.refused().map(|refused| refused.describe());
        let (shared, plan) = (self.shared.clone(), self.loader.plan());
        self.applying = Some(async move { shared.apply(plan).await }.boxed());
    }

    fn finish_applying(&mut self, outcome: Result<(), Error>) {
        self.applying = None;
        self.failure = outcome.err();
        if let Some(error) = &self.failure {
            let problem = format!("the last good config stays in force: {error}");
            tracing::warn!("{problem}");
            self.shared.problems.lock().push(problem.clone());
            *self.shared.stale_config.lock() = Some(problem);
        } else if self.has_new_config && !self.has_new_list {
            self.has_new_config = false;
            self.shared.core.context().event().publish("config.updated", || serde_json::json!({}));
        }
    }

    fn answer_if_done(&mut self) {
        if self.has_new_list || self.applying.is_some() || !self.loader.is_settled() {
            return;
        }
        for request in self.waiting.drain(..) {
            let answer = match (self.loader.refused(), &self.failure) {
                (Some(refused), _) => Err(StartError::Config(refused.error.clone())),
                (None, Some(error)) => Err(StartError::Plugin(error.clone())),
                (None, None) => Ok(()),
            };
            // The caller may have stopped waiting.
            request.send(answer).ok();
        }
    }
}

impl Shared {
    /// Reports the plan's problems, and has the supervisor run its plugins.
    pub(crate) async fn apply(&self, plan: Plan) -> Result<(), Error> {
        self.report(plan.problems);
        if let Some(config) = plan.config {
            let host = self.core.context();
            host.config().provide(Arc::new(Provided { config, host: host.clone() }));
        }
        self.core.context().config().protect(plan.protected);
        self.core.apply(plan.specs).await
    }

    /// Replaces the list of problems, and logs those that are new.
    fn report(&self, problems: Vec<String>) {
        let mut known = self.problems.lock();
        for problem in &problems {
            if !known.contains(problem) {
                tracing::warn!("{problem}");
            }
        }
        *known = problems;
    }
}

// Each of these waits for ever if it is given `None`.

async fn changed(watcher: &mut Option<Watcher>) {
    match watcher {
        Some(watcher) => watcher.changed().await,
        None => std::future::pending().await,
    }
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}

async fn applied(applying: &mut Option<BoxFuture<'static, Result<(), Error>>>) -> Result<(), Error> {
    match applying {
        Some(applying) => applying.await,
        None => std::future::pending().await,
    }
}
