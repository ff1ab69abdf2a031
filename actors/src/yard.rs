//! One running core: its actors, and the supervisor's controls.

use std::sync::Arc;

use actix::{Actor, Addr};
use futures::FutureExt;
use futures::future::Shared;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Control, Instance, Order, Reply, Spec, Supervisor};
use crate::storage::Store;
use crate::{Context, Error, ErrorKind, Location};

/// The core of a runtime. Dropping it shuts it down in the background; [`Yard::shutdown`] also waits.
///
/// Its controls take effect in the order called, and run to their end even if the caller stops waiting. They wait for
/// plugin code, so plugin code must not wait for them.
pub struct Yard {
    context: Context,
    supervisor: Addr<Supervisor>,
    must_close: CancellationToken,
    /// Gives what shutdown had to abandon.
    has_closed: Shared<oneshot::Receiver<Vec<String>>>,
}

impl Yard {
    /// Starts the actors, on a thread of their own. Plugin code will run on the caller's tokio runtime.
    ///
    /// No call is admitted until the first [`Yard::apply`] has succeeded.
    pub async fn open(location: Location, store: Store) -> Result<Self, Error> {
        let tokio = tokio::runtime::Handle::current();
        let (started, yard) = oneshot::channel();
        let run = move || {
            actix::System::new().block_on(async {
                let context =
                    Context { hub: Hub::start(location, store, tokio), instance: Instance::host(), guest: None };
                crate::replica::join(&context);
                let supervisor = Supervisor::new(context.hub.clone()).start();
                let (must_close, (report, has_closed)) = (CancellationToken::new(), oneshot::channel());
                drop(started.send(Self {
                    context: context.clone(),
                    supervisor: supervisor.clone(),
                    must_close: must_close.clone(),
                    has_closed: has_closed.shared(),
                }));
                must_close.cancelled().await;
                drop(report.send(close(&context, &supervisor).await));
            });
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

    /// Succeeds if the runtime is open, every required plugin is in force in its wanted version, and nothing is held.
    pub async fn readiness(&self) -> Result<(), Error> {
        self.order(Order::CheckReadiness).await
    }

    /// Makes these the wanted plugins, in this order: new ones start, changed ones reload and missing ones stop.
    ///
    /// The first call fails if a required plugin cannot start. After that, the required plugins change together or not
    /// at all, and each one's status says why it has not. A later call takes over from one that is still under way.
    pub async fn apply(&self, plugins: Vec<Spec>) -> Result<(), Error> {
        self.order(|reply| Order::Apply(plugins, reply)).await?;
        self.publish_domains().await;
        Ok(())
    }

    /// Restarts, stops or starts one plugin.
    pub async fn control(&self, id: &str, control: Control) -> Result<(), Error> {
        self.order(|reply| Order::Control(Arc::from(id), control, reply)).await?;
        self.publish_domains().await;
        Ok(())
    }

    async fn order(&self, order: impl FnOnce(Reply) -> Order) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        self.supervisor.do_send(order(reply));
        answer.await.map_err(closed)?
    }

    /// A domain that cannot be published is held by a plugin whose status says why, so there is nothing to report.
    async fn publish_domains(&self) {
        self.context.hub.domains.flush().await.ok();
    }

    /// Signals [`Context::closing`] and restarts nothing more, while calls still go through.
    pub fn drain(&self) {
        self.context.hub.closing.cancel();
    }

    /// Refuses new calls, stops the plugins in reverse order and closes the store. Gives what had to be abandoned.
    pub async fn shutdown(&self) -> Vec<String> {
        self.drain();
        self.must_close.cancel();
        self.has_closed.clone().await.unwrap_or_default()
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        self.drain();
        self.must_close.cancel();
    }
}

/// Ends everything in order, and gives what had to be abandoned.
async fn close(host: &Context, supervisor: &Addr<Supervisor>) -> Vec<String> {
    let hub = &host.hub;
    crate::session::drain(hub).await;
    let (reply, answer) = oneshot::channel();
    supervisor.do_send(Order::Close(reply));
    let mut abandoned = answer.await.unwrap_or_default();
    abandoned.extend(host.instance.scope.close(&hub.tokio, host.settings().supervision.grace).await);
    hub.store.close().await;
    hub.clear();
    abandoned
}
