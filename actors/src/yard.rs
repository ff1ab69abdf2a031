//! One running core: its actors, and the supervisor's controls.

use std::sync::Arc;

use actix::Addr;
use tokio::sync::oneshot;

use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Control, Instance, Order, Spec, Supervisor};
use crate::storage::Store;
use crate::{Context, Error, ErrorKind, Location};

/// The core of a runtime. Dropping it shuts it down in the background; [`Yard::shutdown`] also waits.
///
/// Its controls take effect in the order called, and run to their end even if the caller stops waiting. They wait for
/// plugin code, so plugin code must not wait for them.
pub struct Yard {
    context: Context,
    supervisor: Addr<Supervisor>,
}

impl Yard {
    /// Starts the actors, on a thread of their own. Plugin code will run on the caller's tokio runtime.
    ///
    /// No call is admitted until the first [`Yard::apply`] has succeeded.
    pub async fn open(location: Location, store: Store) -> Result<Self, Error> {
        let tokio = tokio::runtime::Handle::current();
        let (started, yard) = oneshot::channel();
        let run = move || {
            let system = actix::System::new();
            system.block_on(async {
                let context =
                    Context { hub: Hub::start(location, store, tokio), instance: Instance::host(), guest: None };
                crate::replica::join(&context);
                let supervisor = Supervisor::start_for(context.clone());
                drop(started.send(Self { context, supervisor }));
            });
            system.run()
        };
        let thread = std::thread::Builder::new().name("hookyard-actors".into()).spawn(run);
        thread.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start a thread: {error}")))?;
        yard.await.map_err(closed)
    }

    /// The embedder's own context, through which it sends events and reads the domains.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Whether every plugin has started, and shutdown has not begun.
    pub fn is_open(&self) -> bool {
        self.context.hub.ready.is_cancelled() && !self.context.hub.closing.is_cancelled()
    }

    /// Makes these the plugins, in this order: new ones start, changed ones reload and missing ones stop.
    ///
    /// The first call fails if a required plugin cannot start. Later ones leave the last good version in force, and
    /// say why in the plugin's status.
    pub async fn apply(&self, plugins: Vec<Spec>) -> Result<(), Error> {
        self.supervisor.send(Order::Apply(plugins)).await.map_err(closed)?.map(drop)
    }

    /// Restarts, stops or starts one plugin.
    pub async fn control(&self, id: &str, control: Control) -> Result<(), Error> {
        self.supervisor.send(Order::Control(Arc::from(id), control)).await.map_err(closed)?.map(drop)
    }

    /// Signals [`Context::closing`] and restarts nothing more, while calls still go through.
    pub fn drain(&self) {
        self.context.hub.closing.cancel();
    }

    /// Refuses new calls, stops the plugins in reverse order and closes the store. Gives what had to be abandoned.
    pub async fn shutdown(&self) -> Vec<String> {
        self.drain();
        let abandoned = self.supervisor.send(Order::Shutdown).await;
        abandoned.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        self.drain();
        self.supervisor.do_send(Order::Shutdown);
    }
}
