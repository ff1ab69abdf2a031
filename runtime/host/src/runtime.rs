//! A running set of plugins.

use std::ops::Deref;
use std::sync::Arc;

use hookyard_actors::plugin::Control;
use hookyard_actors::{Context, Error, ErrorKind, Yard};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::loader::Loader;
use crate::{Builder, StartError};

/// A running set of plugins. It derefs to the embedder's own [`Context`], as in `runtime.hooks().run(…)`.
///
/// Clones share it. Dropping the last one stops the plugins in the background; [`Runtime::shutdown`] also waits.
#[derive(Clone)]
pub struct Runtime {
    /// Beside `owner`, so that a call reaches the chains with one pointer less to follow.
    context: Context,
    owner: Arc<Owner>,
}

struct Owner {
    shared: Arc<Shared>,
    reloader: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// What the task that reloads needs too.
pub(crate) struct Shared {
    pub yard: Yard,
    pub loader: tokio::sync::Mutex<Loader>,
    pub problems: Mutex<Vec<String>>,
}

impl Runtime {
    /// Begins to describe one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(yard: Yard, loader: Loader) -> Self {
        let context = yard.context().clone();
        let shared = Arc::new(Shared { yard, loader: loader.into(), problems: Mutex::default() });
        Self { context, owner: Arc::new(Owner { shared, reloader: Mutex::default() }) }
    }

    /// Imports the plugins in parallel and sets them up in order, after [`Builder::build`].
    ///
    /// If a required one cannot start, those before it are stopped again.
    pub async fn start(&self) -> Result<(), StartError> {
        let shared = &self.owner.shared;
        let mut loader = shared.loader.lock().await;
        let started = async {
            let plan = loader.plan().await?;
            match plan.fatal {
                Some(error) => Err(StartError::Plugin(error)),
                None => shared.apply(plan).await.map_err(StartError::Plugin),
            }
        };
        if let Err(error) = started.await {
            self.shutdown().await;
            return Err(error);
        }
        if loader.config().is_some() {
            let reloading = crate::reload::run(shared.clone(), loader.watches());
            *self.owner.reloader.lock() = Some(AbortOnDropHandle::new(tokio::spawn(reloading)));
        }
        Ok(())
    }

    /// Reads the config and the plugins' files again, and reloads what has changed.
    ///
    /// A plugin whose new version fails keeps its last good one, and its status says why. Plugin code must not call this.
    pub async fn reload(&self) -> Result<(), StartError> {
        let shared = &self.owner.shared;
        let mut loader = shared.loader.lock().await;
        let config = loader.read_config()?;
        shared.reload(&mut loader, config).await
    }

    /// Restarts, stops, starts or kills one plugin, and waits for that. Plugin code must not call this.
    pub async fn control(&self, id: &str, control: Control) -> Result<(), Error> {
        self.owner.shared.yard.control(id, control).await
    }

    /// Succeeds if every required plugin has started, none has failed, and the store works.
    pub async fn readiness(&self) -> Result<(), Error> {
        if !self.owner.shared.yard.is_open() {
            return Err(ErrorKind::Unavailable.because("the plugins are starting or stopping"));
        }
        if let Some(failed) = self.plugin().failed().first() {
            return Err(ErrorKind::Unavailable.because("it has failed").by(failed));
        }
        self.store().health().await
    }

    /// What is wrong with the project, apart from its plugins: files that are not picked up, a config that is stale.
    pub fn problems(&self) -> Vec<String> {
        self.owner.shared.problems.lock().clone()
    }

    /// Begins to shut down: readiness fails, event streams end and nothing is restarted, while calls still go through.
    pub fn drain(&self) {
        self.owner.shared.yard.drain();
    }

    /// Refuses new calls, stops the plugins in reverse order and closes the store. Gives what had to be abandoned.
    pub async fn shutdown(&self) -> Vec<String> {
        self.owner.reloader.lock().take();
        self.owner.shared.yard.shutdown().await
    }
}

impl Deref for Runtime {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        &self.context
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Runtime").field("directory", &self.location().directory).finish_non_exhaustive()
    }
}
