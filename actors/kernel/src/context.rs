//! What a plugin is given. Each part of the kernel adds its own accessor, such as [`Context::hooks`], in its own file.

use std::fmt::Display;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::hub::Hub;
use crate::planner::{Blame, Report};
use crate::plugin::{Instance, Phase, Settings};
use crate::wire::Payload;
use crate::{Error, ErrorKind, Object, Result};

/// A plugin's way into the runtime. Whatever is registered through it ends when this run of the plugin does.
///
/// It is cheap to clone, and may be used from setup, a hook, a callback, a task or a finalizer.
#[derive(Clone)]
pub struct Context {
    pub(crate) hub: Arc<Hub>,
    pub(crate) instance: Arc<Instance>,
    /// The options of a plugin that is set up [within this one](crate::plugin::Spec::set_up_within).
    pub(crate) guest: Option<Arc<Object>>,
}

impl Context {
    pub(crate) fn of_host(hub: Arc<Hub>) -> Self {
        Self { instance: hub.host.clone(), hub, guest: None }
    }

    /// The embedding program's context, for work that must outlive this plugin.
    pub fn host(&self) -> Self {
        Self::of_host(self.hub.clone())
    }

    /// Whether both belong to the same run of the same plugin.
    pub fn is_same_run(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.instance, &other.instance)
    }

    /// The tokio runtime on which plugin code runs. A task that is spawned there belongs to no plugin.
    pub fn tokio(&self) -> &tokio::runtime::Handle {
        &self.hub.tokio
    }

    /// The plugin's id.
    pub fn id(&self) -> &str {
        self.instance.id()
    }

    /// The plugin's settings, with its options as they were written.
    pub fn settings(&self) -> &Settings {
        &self.instance.settings
    }

    /// The plugin's options, as a type of its own. An error names the field.
    pub fn options<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let options: &Object = self.guest.as_deref().unwrap_or(&self.settings().options);
        Payload::plain(options)?.decode_generated().map_err(|error| error.within("options"))
    }

    /// Runs a task until the plugin stops. If it fails or panics, the plugin has crashed.
    pub fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        self.spawn_boxed(task.boxed());
    }

    fn spawn_boxed(&self, task: BoxFuture<'static, Result<()>>) {
        let instance = self.instance.clone();
        let task = async move {
            match crate::plugin::catch(task).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => drop(instance.crash(format!("a task failed: {error:#}"))),
                Err(panic) => drop(instance.crash(format!("a task {panic}"))),
            }
        };
        self.instance.scope.own_task(self.hub.tokio.spawn(task));
    }

    /// Runs `finalizer` when the plugin stops or crashes. Finalizers run, and tasks end, in reverse order.
    pub fn defer(&self, finalizer: impl Future<Output = Result<()>> + Send + 'static) {
        self.instance.scope.own_finalizer(finalizer.boxed());
    }

    /// Has a stop in good order wait for `work`, after the plugin's queued events and within the same grace period.
    ///
    /// It is for a plugin that hands events on to handlers without waiting for them. `work` is not begun before then.
    pub fn finish_before_stop(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut last_work = self.instance.last_work.lock();
        if !self.instance.has_reached(Phase::Down) {
            last_work.push(work.boxed());
        }
    }

    /// Reports a problem that does not stop the plugin. It is logged once, and shown by `check` and `status`.
    pub fn warn(&self, problem: impl Display) {
        self.instance.record.warn(problem.to_string());
    }

    /// Reports a part of the plugin that has no effect, such as an unknown hook or an invalid definition.
    ///
    /// It is shown as a warning. A new version that has a defect which the running one lacks does not replace it.
    pub fn report_defect(&self, defect: impl Display) {
        self.instance.report_defect(defect.to_string());
    }

    /// Reports a defect that is almost certainly a guard out of force, such as a near miss of a hook's name.
    ///
    /// A required plugin that does this in its setup cannot start.
    pub fn report_fatal_defect(&self, defect: impl Display) {
        self.instance.report_fatal_defect(defect.to_string());
    }

    /// Declares that the plugin has crashed, so that it is restarted. Gives the error for calls that were under way.
    pub fn crash(&self, cause: impl Display) -> Error {
        self.instance.crash(cause.to_string())
    }

    /// Like [`Context::crash`], when a call may have provoked it. The plugin is back at once, as long as it still answers.
    pub fn crash_in_call(&self, cause: impl Display) -> Error {
        self.instance.crash_in_call(cause.to_string())
    }

    /// Like [`Context::crash`], when another plugin is at fault. It does not count towards this one's back-off.
    pub fn crash_as_bystander(&self, cause: impl Display) -> Error {
        self.instance.crash_blaming(Blame::Neighbour, cause.to_string())
    }

    /// Asks for this run of the plugin to be stopped in good order and started again.
    pub fn request_restart(&self) {
        self.instance.report(Report::RestartRequested);
    }

    /// Notes something the plugin offers besides hooks and transforms, for `check` to show.
    pub fn declare(&self, what: impl Into<String>) {
        self.instance.note_registration(what.into());
    }

    /// Runs `work`, naming it as what setup was waiting for should setup be late.
    pub async fn waiting_on<T>(&self, what: &str, work: impl Future<Output = T>) -> T {
        let _waiting = self.instance.waiting_on(what);
        work.await
    }

    /// Waits until every plugin has started. Setup must not wait for this.
    pub async fn ready(&self) {
        self.hub.ready.cancelled().await;
    }

    /// Waits, as a call at a chain would, until the plugins have started. Fails once shutdown has begun.
    pub async fn admission(&self) -> Result<(), Error> {
        if !self.hub.ready.is_cancelled() {
            let started = self.hub.closing.run_until_cancelled(self.ready());
            let starting = |_| ErrorKind::Unavailable.because("the plugins are still starting");
            tokio::time::timeout(self.settings().supervision.patience, started).await.map_err(starting)?;
        }
        if self.hub.closing.is_cancelled() { Err(crate::error::closed(())) } else { Ok(()) }
    }

    /// Whether every plugin has started.
    pub fn is_ready(&self) -> bool {
        self.hub.ready.is_cancelled()
    }

    /// Whether shutdown has begun.
    pub fn is_closing(&self) -> bool {
        self.hub.closing.is_cancelled()
    }

    /// A new token that is cancelled when shutdown begins.
    pub fn closing_token(&self) -> CancellationToken {
        self.hub.closing.child_token()
    }

    /// Waits until the runtime begins to shut down.
    pub async fn closing(&self) {
        self.hub.closing.cancelled().await;
    }
}

type Dispose = dyn Fn() -> BoxFuture<'static, Result<(), Error>> + Send + Sync;

/// A hook or transform that is in force. Dropping this does not dispose it.
#[derive(Clone)]
pub struct Registration(Arc<Dispose>);

impl Registration {
    pub(crate) fn new<F>(dispose: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        Self(Arc::new(move || dispose().boxed()))
    }

    /// Removes it; calls that begin afterwards do not meet it. Doing so again does nothing.
    ///
    /// Calls under way are not waited for, so a hook may dispose itself.
    pub async fn dispose(&self) -> Result<(), Error> {
        (self.0)().await
    }
}

impl std::fmt::Debug for Registration {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Registration")
    }
}
