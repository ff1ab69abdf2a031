//! How one plugin starts, stops, reloads and recovers.
//!
//! The invariant: from the moment a required plugin's registrations are withdrawn until its next instance is
//! published, every chain it was in, and every domain it restricted, carries its [`Hold`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::WeakAddr;
use tokio_util::task::AbortOnDropHandle;

use super::actor::{Command, PluginActor};
use super::{Change, Hold, Instance, Phase, Record, Source, Spec, State, catch};
use crate::hub::Hub;
use crate::{Context, Error, ErrorKind, Result};

const CRASH_WINDOW: Duration = Duration::from_secs(60);

pub(super) struct Lifecycle {
    hub: Arc<Hub>,
    record: Arc<Record>,
    actor: WeakAddr<PluginActor>,
    /// The newest version offered, which need not be the one in force.
    offered: Option<Spec>,
    live: Option<Arc<Instance>>,
    crashes: VecDeque<Instant>,
    /// Numbers the pause before the next try, so that a timer from an earlier one does nothing.
    pause: u64,
    booting: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Crash,
    Reload,
    Stop,
}

impl Lifecycle {
    pub fn new(hub: Arc<Hub>, record: Arc<Record>, actor: WeakAddr<PluginActor>) -> Self {
        Self { hub, record, actor, offered: None, live: None, crashes: VecDeque::new(), pause: 0, booting: false }
    }

    pub async fn boot(&mut self, spec: Spec) -> Result<(), Error> {
        let optional = spec.settings.optional;
        (self.booting, self.offered) = (true, Some(spec.clone()));
        self.adopt(spec);
        self.launch().await.map(drop).or_else(|error| if optional { Ok(()) } else { Err(error) })
    }

    pub async fn activate(&mut self) -> Result<(), Error> {
        self.booting = false;
        let Some(instance) = self.live.clone() else { return Ok(()) };
        match instance.crash_cause() {
            None => self.enter_service(&instance),
            Some(_) if instance.settings.optional => self.recover().await,
            Some(cause) => return Err(self.cannot_start(cause)),
        }
        Ok(())
    }

    pub async fn load(&mut self, spec: Spec) -> Result<(), Error> {
        if self.offered.replace(spec.clone()).is_some_and(|offered| offered.is_same(&spec)) {
            return Ok(());
        }
        let last_good = self.record.facts.lock().spec.clone().filter(|last| last.code.is_ok());
        if let (Some(_), Err(cause)) = (&last_good, &spec.code) {
            return Err(self.keep_last_good(cause));
        }
        if last_good.as_ref().is_some_and(|last| last.is_same(&spec)) && self.live.is_some() {
            self.record.facts.lock().stale = None;
            return Ok(());
        }
        if self.state() == State::Stopped {
            self.adopt(spec);
            return Ok(());
        }
        let last_good = last_good.filter(|_| self.live.is_some());
        self.retire(Reason::Reload).await;
        self.crashes.clear();
        self.adopt(spec);
        let Some(last_good) = last_good else { return self.bring_up().await };
        let Err(failure) = self.launch_and_publish().await else { return Ok(()) };
        self.retire(Reason::Reload).await;
        self.adopt(last_good);
        self.bring_up().await?;
        Err(self.keep_last_good(failure.message()))
    }

    pub async fn start(&mut self) -> Result<(), Error> {
        if self.live.is_some() { Ok(()) } else { self.restart().await }
    }

    pub async fn restart(&mut self) -> Result<(), Error> {
        self.retire(Reason::Reload).await;
        self.crashes.clear();
        self.bring_up().await
    }

    pub async fn stop(&mut self) -> Vec<String> {
        self.pause += 1;
        let abandoned = self.retire(Reason::Stop).await;
        self.release_domains().await.ok();
        self.change_chains(Change::Release(self.record.id.clone())).await;
        self.set_state(State::Stopped);
        abandoned
    }

    pub async fn kill(&mut self) {
        if let Some(instance) = &self.live {
            instance.crash("killed on request".into());
            self.recover().await;
        }
    }

    pub async fn crashed(&mut self, instance: &Arc<Instance>) {
        if self.is_in_service(instance) {
            self.recover().await;
        }
    }

    pub async fn renew(&mut self, instance: &Arc<Instance>) -> Result<(), Error> {
        if self.is_in_service(instance) && !self.hub.closing.is_cancelled() { self.restart().await } else { Ok(()) }
    }

    fn is_in_service(&self, instance: &Arc<Instance>) -> bool {
        !self.booting && self.live.as_ref().is_some_and(|live| Arc::ptr_eq(live, instance))
    }

    pub async fn retry(&mut self, pause: u64) -> Result<(), Error> {
        if pause != self.pause {
            return Ok(());
        }
        self.record.facts.lock().restarts += 1;
        self.bring_up().await
    }

    async fn bring_up(&mut self) -> Result<(), Error> {
        let outcome = self.launch_and_publish().await;
        if outcome.is_err() {
            self.recover().await;
        }
        outcome
    }

    async fn launch_and_publish(&mut self) -> Result<(), Error> {
        let instance = self.launch().await?;
        // A domain that another plugin holds keeps what this one did to it before. A newcomer has done nothing yet.
        if let Err(error) = self.release_domains().await
            && self.state() == State::Starting
            && instance.registered().iter().any(|what| what.starts_with("transform"))
        {
            instance.crash(format!("its transforms cannot take effect: {error}"));
        }
        if let Some(cause) = instance.crash_cause() {
            return Err(self.cannot_start(cause));
        }
        self.change_chains(Change::Release(self.record.id.clone())).await;
        self.enter_service(&instance);
        Ok(())
    }

    /// Makes a new instance and runs its setup. If that fails, the instance is left live and crashed.
    async fn launch(&mut self) -> Result<Arc<Instance>, Error> {
        self.pause += 1;
        let spec = self.record.facts.lock().spec.clone().ok_or_else(|| self.cannot_start("it has no code"))?;
        let instance = Instance::new(self.record.clone(), spec.settings, Some(self.actor.clone()));
        self.live = Some(instance.clone());
        self.record.facts.lock().instance = Arc::downgrade(&instance);
        let ctx = Context { hub: self.hub.clone(), instance: instance.clone(), guest: None };
        let set_up = async {
            let (code, prepared) = (spec.code.clone()?, spec.code?);
            self.run_outside(&instance, "loading", super::DEADLINE, async move { prepared.prepare().await }).await?;
            let began = Instant::now();
            self.run_outside(&instance, "setup", instance.settings.deadline(), async move { code.setup(ctx).await })
                .await?;
            self.record.facts.lock().setup_time = began.elapsed();
            Ok::<_, String>(())
        };
        if let Err(cause) = set_up.await {
            instance.crash(cause);
        }
        instance.advance(Phase::Ready);
        match instance.crash_cause() {
            Some(cause) => Err(self.cannot_start(cause)),
            None => Ok(instance),
        }
    }

    /// The timer runs on this thread, so it fires even if the plugin blocks the one it runs on.
    async fn run_outside(
        &self,
        instance: &Instance,
        what: &str,
        limit: Duration,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<(), String> {
        let mut task = AbortOnDropHandle::new(self.hub.tokio.spawn(catch(work)));
        tokio::select! {
            biased;
            () = self.hub.closing.cancelled() => Err("the runtime is shutting down".into()),
            done = &mut task => match done.map_err(|dropped| dropped.to_string())? {
                Ok(outcome) => outcome.map_err(|error| format!("{what} failed: {error:#}")),
                Err(panic) => Err(format!("{what} {panic}")),
            },
            () = instance.down.cancelled() => Ok(()),
            () = tokio::time::sleep(limit) => Err(match instance.awaited().join(", ") {
                calls if calls.is_empty() => format!("{what} did not finish within {limit:?}"),
                calls => format!("{what} did not finish within {limit:?}; it was waiting for {calls}"),
            }),
        }
    }

    fn enter_service(&self, instance: &Instance) {
        instance.advance(Phase::Active);
        let is_builtin = self.record.facts.lock().spec.as_ref().is_some_and(|spec| spec.source == Source::Builtin);
        if instance.registered().is_empty() && !is_builtin {
            self.record
                .warn("it registers nothing in its setup; add a hook, a transform or an event subscription".into());
        }
        self.set_state(State::Active);
    }

    /// Clears away a crashed instance, and arranges the next try.
    async fn recover(&mut self) {
        let Some(instance) = self.live.clone() else { return };
        let cause = instance.crash_cause().unwrap_or_default();
        tracing::error!(plugin = instance.id(), outcome = "crashed", "{cause}");
        self.record.facts.lock().last_cause = Some(cause.to_owned());
        self.retire(Reason::Crash).await;

        let limits = instance.settings.supervision;
        self.crashes.extend((!instance.is_bystander.load(Relaxed)).then(Instant::now));
        while self.crashes.front().is_some_and(|crash| crash.elapsed() > CRASH_WINDOW) {
            self.crashes.pop_front();
        }
        let has_code = self.record.facts.lock().spec.as_ref().is_some_and(|spec| spec.code.is_ok());
        let pause = if !has_code || self.state() == State::Failed || self.crashes.len() >= limits.max_crashes {
            let failure = Some(instance.gone().message().into());
            self.change_all(Change::Escalate(Hold { failure, ..Hold::new(&instance) })).await;
            self.set_state(State::Failed);
            limits.retry
        } else {
            let doublings = self.crashes.len().checked_sub(2);
            doublings.map_or(Duration::ZERO, |n| limits.backoff.saturating_mul(1 << n.min(16)).min(limits.retry))
        };
        if has_code && !self.hub.closing.is_cancelled() {
            let (actor, number) = (self.actor.clone(), self.pause);
            actix::spawn(async move {
                // Even a sleep of no time would wait for the timer's next tick.
                if !pause.is_zero() {
                    tokio::time::sleep(pause).await;
                }
                actor.upgrade().inspect(|actor| actor.do_send(Command::Retry(number)));
            });
        }
    }

    /// Withdraws the live instance, lets its calls finish and closes its scope. Gives what had to be abandoned.
    async fn retire(&mut self, reason: Reason) -> Vec<String> {
        let Some(instance) = self.live.take() else { return Vec::new() };
        let limits = instance.settings.supervision;
        if self.state() == State::Active && reason != Reason::Stop {
            self.set_state(State::Restarting);
        }
        instance.advance(Phase::Stopping);
        let hold = (reason != Reason::Stop && !instance.settings.optional).then(|| Hold::new(&instance));
        self.change_all(Change::Withdraw { instance: instance.clone(), hold, reloading: reason == Reason::Reload })
            .await;

        let mut problems = Vec::new();
        instance.in_flight.close();
        let drained = instance.down.run_until_cancelled(instance.in_flight.wait());
        if tokio::time::timeout(limits.grace, drained).await.is_err() {
            problems.push(format!("calls still under way after {:?} were cancelled", limits.grace));
        }
        instance.advance(Phase::Down);
        problems.extend(instance.scope.close(&self.hub.tokio, limits.grace).await);
        problems.iter().for_each(|problem| tracing::warn!(plugin = instance.id(), "{problem}"));
        problems.iter().map(|problem| format!("plugin \"{}\": {problem}", instance.id())).collect()
    }

    async fn release_domains(&self) -> Result<(), Error> {
        self.hub.domains.change(&Change::Release(self.record.id.clone()));
        if self.hub.closing.is_cancelled() { Ok(()) } else { self.hub.domains.flush().await }
    }

    async fn change_all(&self, change: Change) {
        self.hub.domains.change(&change);
        self.change_chains(change).await;
    }

    async fn change_chains(&self, change: Change) {
        self.hub.chains_actor.send(crate::hook::Edit::Change(change)).await.ok();
    }

    fn adopt(&self, spec: Spec) {
        let mut facts = self.record.facts.lock();
        facts.warnings.clear();
        facts.stale = None;
        let _dropped_after_the_lock = facts.spec.replace(spec);
        drop(facts);
    }

    fn keep_last_good(&self, cause: &str) -> Error {
        tracing::error!(plugin = &*self.record.id, "the last good version stays in force: {cause}");
        self.record.facts.lock().stale = Some(cause.to_owned());
        self.cannot_start(cause)
    }

    fn cannot_start(&self, cause: &str) -> Error {
        ErrorKind::Crashed.because(cause).by(&self.record.id)
    }

    fn state(&self) -> State {
        self.record.facts.lock().state
    }

    fn set_state(&self, state: State) {
        let before = std::mem::replace(&mut self.record.facts.lock().state, state);
        if before != state {
            if before != State::Starting && !self.hub.closing.is_cancelled() {
                tracing::info!(plugin = &*self.record.id, "now {state}");
            }
            self.hub.bus.publish("plugin.updated", || serde_json::json!({}));
        }
    }
}

impl Spec {
    fn is_same(&self, other: &Self) -> bool {
        let same_code = match (&self.code, &other.code) {
            // A built-in plugin's id names its code, and all else that it depends on is in its options.
            (Ok(ours), Ok(theirs)) => Arc::ptr_eq(ours, theirs) || self.source == Source::Builtin,
            (ours, theirs) => ours.as_ref().err() == theirs.as_ref().err(),
        };
        same_code && self.settings == other.settings && self.source == other.source
    }
}
