//! One pass of a domain's transforms over a fresh editor.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::actor::Need;
use super::{Editor, RemoteTransform};
use crate::hub::Hub;
use crate::plugin::{Instance, Phase, Place, panic_cause};
use crate::wire::Function;
use crate::{Context, Error, ErrorKind, Result};

pub(super) type LocalTransform<E> = dyn Fn(&mut E) -> Result<()> + Send + Sync;

pub(super) enum Code<E> {
    Local(Box<LocalTransform<E>>),
    Remote(Arc<dyn RemoteTransform>),
}

pub(super) struct Transform {
    pub place: Place,
    /// The [`Code`] for its domain's editor.
    pub code: Box<dyn Any + Send + Sync>,
}

/// What the parts of an editor share during a replay: whose transform is running.
#[derive(Clone)]
pub struct Replay(Arc<Progress>);

struct Progress {
    hub: Arc<Hub>,
    /// The domain's revision, or `None` for a preview.
    revision: Option<u64>,
    author: Mutex<Option<Arc<Instance>>>,
}

impl Replay {
    /// The embedding program's context.
    pub fn host(&self) -> Context {
        Context::of_host(self.0.hub.clone())
    }

    /// The snapshot of a domain in [`Editor::UPSTREAM`].
    pub async fn upstream<U: Editor>(&self) -> Result<Arc<U::Snapshot>, Error> {
        let domain = self.0.hub.domains.get::<U>()?;
        match self.0.revision {
            Some(_) => domain.request(Need::Valid { waits: false }).await,
            None => domain.preview(&self.0.hub).await,
        }
    }

    /// A number that changes whenever the domain's required plugins do. A reader that keeps a snapshot for long can
    /// compare it to notice that.
    pub fn revision(&self) -> u64 {
        self.0.revision.unwrap_or_default()
    }

    /// Tells the plugin of the running transform that something it wrote was left out.
    pub fn reject(&self, what: impl std::fmt::Display, why: impl std::fmt::Display) {
        if let Some(author) = &*self.0.author.lock() {
            author.report_defect(format!("{what} is invalid, so it was left as it was: {why}"));
        }
    }

    /// Assigns functions that belong to no plugin yet to the plugin whose transform is running.
    pub fn adopt(&self, functions: Vec<&mut Function>) {
        if functions.is_empty() {
            return;
        }
        if let Some(author) = &*self.0.author.lock() {
            for function in functions {
                function.adopt(author);
            }
        }
    }
}

/// Gives the new snapshot. Without a revision it is a preview, which is built on the previews of upstream domains.
pub(super) async fn run<E: Editor>(
    hub: Arc<Hub>,
    needs: &E::Needs,
    transforms: Vec<Arc<Transform>>,
    revision: Option<u64>,
) -> Result<E::Snapshot, Error> {
    let replay = Replay(Arc::new(Progress { hub, revision, author: Mutex::default() }));
    let is_left_out =
        |owner: &Instance| (owner.settings.optional || revision.is_none()) && owner.has_reached(Phase::Down);
    'again: loop {
        let mut editor = E::fresh(&replay, needs).await?;
        for transform in &transforms {
            let owner = &transform.place.owner;
            if is_left_out(owner) {
                continue;
            }
            *replay.0.author.lock() = Some(owner.clone());
            match transform.apply(&mut editor).await {
                Ok(()) => {}
                // The failed transform may have left the editor half changed, so start again without its plugin.
                Err(_) if is_left_out(owner) => continue 'again,
                Err(error) => return Err(error),
            }
        }
        *replay.0.author.lock() = None;
        return Ok(editor.commit());
    }
}

impl Transform {
    async fn apply<E: Editor>(&self, editor: &mut E) -> Result<(), Error> {
        let owner = &self.place.owner;
        if owner.has_reached(Phase::Down) {
            return Err(owner.gone());
        }
        let code = self.code.downcast_ref::<Code<E>>().unwrap_or_else(|| unreachable!("it was added to this domain"));
        let failure = match code {
            Code::Local(transform) => match catch_unwind(AssertUnwindSafe(|| transform(editor))) {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) => format!("threw: {error:#}"),
                Err(panic) => panic_cause(panic),
            },
            Code::Remote(transform) => {
                let deadline = owner.settings.deadline();
                let running = transform.run(editor);
                match tokio::time::timeout(deadline, owner.down.run_until_cancelled(running)).await {
                    Ok(Some(Ok(()))) => return Ok(()),
                    Ok(Some(Err(error))) if error.kind() == ErrorKind::Errored => format!("threw: {}", error.message()),
                    Ok(Some(Err(error))) => format!("failed: {}", error.message()),
                    Ok(None) => return Err(owner.gone()),
                    Err(_) => format!("did not finish within {deadline:?}"),
                }
            }
        };
        Err(owner.crash(format!("its {} transform {failure}", E::NAME)))
    }
}
