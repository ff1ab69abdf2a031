//! A running set of plugins.

use std::ops::Deref;
use std::sync::Arc;

use hookyard_kernel::plugin::Control;
use hookyard_kernel::{Error, ErrorKind};
use hookyard_sessions::{Context, Core};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::loader::Loader;
use crate::reload::{Reloader, Request};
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
    /// What [`Runtime::start`] passes on to the task that reloads.
    unstarted: Mutex<Option<(Loader, mpsc::Receiver<Request>)>>,
    reloads: mpsc::Sender<Request>,
    reloader: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// What the task that reloads needs too.
pub(crate) struct Shared {
    pub core: Core,
    /// Why the config on disk is not the one in force, if it is not.
    pub stale_config: Mutex<Option<String>>,
    pub problems: Mutex<Vec<String>>,
}

impl Runtime {
    /// Begins to describe one.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(core: Core, loader: Loader) -> Self {
        let context = core.context().clone();
        let shared = Arc::new(Shared { core, stale_config: Mutex::default(), problems: Mutex::default() });
        let (reloads, requests) = mpsc::channel(1);
        let unstarted = Mutex::new(Some((loader, requests)));
        Self { context, owner: Arc::new(Owner { shared, unstarted, reloads, reloader: Mutex::default() }) }
    }

    /// Imports the plugins in parallel and sets them up in order, after [`Builder::build`].
    ///
    /// If a required one cannot start, those before it are stopped again. A second call is a [`Runtime::reload`].
    pub async fn start(&self) -> Result<(), StartError> {
        let unstarted = self.owner.unstarted.lock().take();
        let Some((mut loader, requests)) = unstarted else { return self.reload().await };
        if let Err(error) = self.start_plugins(&mut loader).await {
            self.shutdown().await;
            return Err(error);
        }
        let reloading = Reloader::new(self.owner.shared.clone(), loader).run(requests);
        *self.owner.reloader.lock() = Some(AbortOnDropHandle::new(tokio::spawn(reloading)));
        Ok(())
    }

    async fn start_plugins(&self, loader: &mut Loader) -> Result<(), StartError> {
        let plan = loader.first_plan().await?;
        if let Some(fault) = plan.fault {
            return Err(StartError::Config(fault));
        }
        if let Some(error) = plan.fatal {
            return Err(StartError::Plugin(error));
        }
        self.owner.shared.apply(plan).await.map_err(StartError::Plugin)
    }

    /// Reads the config and the plugins' files again, reloads what has changed, and waits for that.
    ///
    /// A plugin whose new version fails keeps its last good one, and its status says why. If a file is gone or empty,
    /// the other changes apply at once, and this waits until the file is back or counts as removed. Cancelling this does
    /// not cancel the reload. Plugin code must not call this.
    pub async fn reload(&self) -> Result<(), StartError> {
        let not_running = || StartError::Plugin(ErrorKind::Unavailable.because("the runtime is not running"));
        if self.owner.unstarted.lock().is_some() {
            return Err(not_running());
        }
        let (request, answer) = oneshot::channel();
        self.owner.reloads.send(request).await.map_err(|_| not_running())?;
        answer.await.map_err(|_| not_running())?
    }

    /// Restarts, stops, starts or kills one plugin, and waits for that. Plugin code must not call this.
    pub async fn control(&self, id: &str, control: Control) -> Result<(), Error> {
        self.owner.shared.core.control(id, control).await
    }

    /// Succeeds if the required plugins and the config are in force as they are on disk, and the store works.
    pub async fn readiness(&self) -> Result<(), Error> {
        self.owner.shared.core.readiness().await?;
        if let Some(why) = self.owner.shared.stale_config.lock().clone() {
            return Err(ErrorKind::Unavailable.because(why));
        }
        self.store().health().await
    }

    /// What is wrong with the project, apart from its plugins: files that are not picked up, a config that is stale.
    pub fn problems(&self) -> Vec<String> {
        self.owner.shared.problems.lock().clone()
    }

    /// Begins to shut down: readiness fails, event streams end and nothing is restarted, while calls still go through.
    pub fn drain(&self) {
        self.owner.shared.core.drain();
    }

    /// Refuses new calls, stops the plugins in reverse order and closes the store. Gives what had to be abandoned.
    pub async fn shutdown(&self) -> Vec<String> {
        self.owner.reloader.lock().take();
        self.owner.shared.core.shutdown().await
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
