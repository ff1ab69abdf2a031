//! One running kernel: its actors, and the supervisor's controls.

use std::sync::Arc;

use actix::{Actor, Addr};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Control, Order, Reply, Spec, Supervisor};
use crate::{Context, Error, ErrorKind, Registry};

/// Supervises plugins. Dropping it shuts it down in the background; [`Kernel::shutdown`] also waits.
///
/// Its controls take effect in the order called, and run to their end even if the caller stops waiting. They wait for
/// plugin code, so plugin code must not wait for them.
pub struct Kernel {
    context: Context,
    supervisor: Addr<Supervisor>,
    shutdown_work: Arc<Mutex<ShutdownWork>>,
    must_close: CancellationToken,
    /// Gives what shutdown had to abandon.
    has_closed: Shared<oneshot::Receiver<Vec<String>>>,
}

/// What the layers above the kernel do when it shuts down.
#[derive(Default)]
struct ShutdownWork {
    before: Vec<BoxFuture<'static, ()>>,
    after: Vec<BoxFuture<'static, ()>>,
}

impl Kernel {
    /// Starts the actors, on a thread of their own. Plugin code will run on the caller's tokio runtime.
    ///
    /// No call is admitted until the first [`Kernel::apply`] has succeeded.
    pub async fn open(registry: Registry) -> Result<Self, Error> {
        registry.check()?;
        let tokio = tokio::runtime::Handle::current();
        let (started, kernel) = oneshot::channel();
        let run = move || actix::System::new().block_on(Self::run(registry, tokio, started));
        let thread = std::thread::Builder::new().name("hookyard-actors".into()).spawn(run);
        thread.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start a thread: {error}")))?;
        kernel.await.map_err(closed)
    }

    /// The whole life of the actors' thread.
    async fn run(registry: Registry, tokio: tokio::runtime::Handle, started: oneshot::Sender<Self>) {
        let hub = Hub::start(registry, tokio);
        let supervisor = Supervisor::new(hub.clone()).start();
        let (shutdown_work, must_close) = (Arc::<Mutex<ShutdownWork>>::default(), CancellationToken::new());
        let (report, has_closed) = oneshot::channel();
        drop(started.send(Self {
            context: Context::of_host(hub.clone()),
            supervisor: supervisor.clone(),
            shutdown_work: shutdown_work.clone(),
            must_close: must_close.clone(),
            has_closed: has_closed.shared(),
        }));
        must_close.cancelled().await;
        let work = std::mem::take(&mut *shutdown_work.lock());
        drop(report.send(close(&hub, &supervisor, work).await));
    }

    /// Has shutdown wait for `work` while calls still go through. It runs on the actors' thread, so it must not block.
    pub fn before_plugins_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.shutdown_work.lock().before.push(work.boxed());
    }

    /// Has shutdown run `work` once the last plugin has stopped. It runs on the actors' thread, so it must not block.
    pub fn after_plugins_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.shutdown_work.lock().after.push(work.boxed());
    }

    /// The embedder's own context, through which it sends events and reads the domains.
    pub fn context(&self) -> &Context {
        &self.context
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

    /// Refuses new calls, and stops the plugins in reverse order. Gives what had to be abandoned.
    pub async fn shutdown(&self) -> Vec<String> {
        self.drain();
        self.must_close.cancel();
        self.has_closed.clone().await.unwrap_or_default()
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.drain();
        self.must_close.cancel();
    }
}

/// Ends everything in order, and gives what had to be abandoned.
async fn close(hub: &Hub, supervisor: &Addr<Supervisor>, work: ShutdownWork) -> Vec<String> {
    for before in work.before {
        before.await;
    }
    let (reply, answer) = oneshot::channel();
    supervisor.do_send(Order::Close(reply));
    let mut abandoned = answer.await.unwrap_or_default();
    abandoned.extend(hub.host.scope.close(&hub.tokio, hub.host.settings.supervision.grace).await);
    for after in work.after {
        after.await;
    }
    hub.clear().await;
    abandoned
}
