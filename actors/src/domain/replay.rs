//! One pass of a domain's transforms over a fresh editor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Editor, RemoteTransform};
use crate::hub::Hub;
use crate::plugin::{Instance, Phase, Place, panic_cause};
use crate::wire::Function;
use crate::{Error, ErrorKind, Location, Result};

pub(super) type LocalTransform<E> = dyn Fn(&mut E) -> Result<()> + Send + Sync;

pub(super) enum Code<E> {
    Local(Box<LocalTransform<E>>),
    Remote(Arc<dyn RemoteTransform>),
}

pub(super) struct Transform<E> {
    pub place: Place,
    pub code: Code<E>,
    /// False once it has run and done nothing but add entries.
    pub restricts: AtomicBool,
}

/// What the parts of an editor share during a replay: whose transform is running, and what it has done.
#[derive(Clone)]
pub struct Replay(Arc<Progress>);

struct Progress {
    hub: Arc<Hub>,
    private: bool,
    author: Mutex<Option<Arc<Instance>>>,
    restricted: AtomicBool,
}

impl Replay {
    /// The directory and project being served.
    pub fn location(&self) -> &Location {
        &self.0.hub.location
    }

    /// The snapshot of a domain in [`Editor::UPSTREAM`].
    pub async fn upstream<U: Editor>(&self) -> Result<Arc<U::Snapshot>, Error> {
        let domain = self.0.hub.domains.get::<U>();
        if self.0.private { domain.preview(&self.0.hub).await } else { Ok(domain.published()) }
    }

    /// Notes that the running transform did more than add entries, so that its absence would open something up.
    ///
    /// Listing counts: a policy that has matched nothing so far might match what is added while its plugin is down.
    pub fn restrict(&self) {
        self.0.restricted.store(true, Relaxed);
    }

    /// Tells the plugin of the running transform that something it wrote was left out.
    pub fn reject(&self, what: impl std::fmt::Display, why: impl std::fmt::Display) {
        if let Some(author) = &*self.0.author.lock() {
            author.record.warn(format!("{what} is invalid, so it was left as it was: {why}"));
        }
    }

    /// Makes functions that have no plugin yet the work of the one whose transform is running.
    pub fn adopt(&self, functions: Vec<&mut Function>) {
        if let (false, Some(author)) = (functions.is_empty(), &*self.0.author.lock()) {
            functions.into_iter().for_each(|function| function.adopt(author));
        }
    }

    pub(crate) fn hub(&self) -> &Arc<Hub> {
        &self.0.hub
    }
}

/// Gives the new snapshot. A `private` one is for a plugin's setup to read, and is built on private upstream ones.
pub(super) async fn run<E: Editor>(
    hub: Arc<Hub>,
    transforms: Vec<Arc<Transform<E>>>,
    private: bool,
) -> Result<E::Snapshot, Error> {
    let replay =
        Replay(Arc::new(Progress { hub, private, author: Mutex::default(), restricted: AtomicBool::new(false) }));
    'again: loop {
        let mut editor = E::fresh(&replay).await?;
        for transform in &transforms {
            let owner = &transform.place.owner;
            if owner.settings.optional && owner.has_reached(Phase::Down) {
                continue;
            }
            *replay.0.author.lock() = Some(owner.clone());
            replay.0.restricted.store(false, Relaxed);
            let outcome = transform.apply(&mut editor).await;
            transform.restricts.store(outcome.is_err() || replay.0.restricted.load(Relaxed), Relaxed);
            match outcome {
                Ok(()) => {}
                // The editor may be half changed, and its plugin is down now.
                Err(_) if owner.settings.optional && owner.has_reached(Phase::Down) => continue 'again,
                Err(error) => return Err(error),
            }
        }
        *replay.0.author.lock() = None;
        return Ok(editor.commit());
    }
}

impl<E: Editor> Transform<E> {
    async fn apply(&self, editor: &mut E) -> Result<(), Error> {
        let owner = &self.place.owner;
        if owner.has_reached(Phase::Down) {
            return Err(owner.gone());
        }
        let failure = match &self.code {
            Code::Local(transform) => match catch_unwind(AssertUnwindSafe(|| transform(editor))) {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) => format!("threw: {error:#}"),
                Err(panic) => panic_cause(panic),
            },
            Code::Remote(transform) => {
                let (deadline, running) = (owner.settings.deadline(), transform.run(editor));
                match tokio::time::timeout(deadline, owner.down.run_until_cancelled(running)).await {
                    Ok(Some(Ok(()))) => return Ok(()),
                    Ok(Some(Err(error))) if error.kind() == ErrorKind::Errored => format!("threw: {}", error.message()),
                    Ok(Some(Err(error))) => format!("failed: {}", error.message()),
                    Ok(None) => return Err(owner.gone()),
                    Err(_) => format!("did not finish within {deadline:?}"),
                }
            }
        };
        // The supervisor reads this as soon as it hears of the crash.
        self.restricts.store(true, Relaxed);
        Err(owner.crash(format!("its {} transform {failure}", E::NAME)))
    }
}
