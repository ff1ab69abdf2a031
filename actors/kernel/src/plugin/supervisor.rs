//! The actor that owns the [`Planner`]. It passes on orders and news, publishes the plan, and carries out the steps.
//!
//! It never waits for a plugin. Each start and stop is a message to that plugin's actor, which reports back.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use actix::prelude::*;
use indexmap::IndexMap;
use tokio::sync::oneshot;

use super::child::Child;
use super::in_force::{Hold, HoldReason, InForce, Site};
use super::waiter::{Goal, Reply, Waiter};
use super::{Control, Phase, Spec};
use crate::error::{closed, unknown};
use crate::hook::Publish;
use crate::hub::Hub;
use crate::planner::{self, HoldKind, Lifetime, Plan, Planner, Report, RunId, Step};
use crate::{Error, ErrorKind};

pub(super) type Children = IndexMap<Arc<str>, Child, foldhash::fast::RandomState>;

pub(crate) struct Supervisor {
    hub: Arc<Hub>,
    planner: Planner,
    /// The wanted plugins in their order, and then those that are leaving.
    pub(super) children: Children,
    published: Plan,
    waiters: Vec<Waiter>,
    /// The planner's time is counted from here.
    epoch: Instant,
    timer: Option<SpawnHandle>,
    is_opening: bool,
    /// Who waits for the last plugin to stop, and what the stops have abandoned so far.
    closing: Option<(oneshot::Sender<Vec<String>>, Vec<String>)>,
}

#[derive(Message)]
#[rtype(result = "()")]
pub(crate) enum Order {
    Apply(Vec<Spec>, Reply),
    Control(Arc<str>, Control, Reply),
    /// Say whether every required plugin is in force in its wanted version.
    CheckReadiness(Reply),
    /// Refuse calls, stop every plugin, and answer with what had to be abandoned.
    Close(oneshot::Sender<Vec<String>>),
}

/// News of an instance, from whichever thread noticed it.
#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct News {
    pub plugin: Arc<str>,
    pub run: RunId,
    pub report: Report,
}

#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct Stopped {
    pub plugin: Arc<str>,
    pub run: RunId,
    pub abandoned: Vec<String>,
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(super::watchdog::run(self.hub.clone()).into_actor(self));
    }
}

impl Handler<Order> for Supervisor {
    type Result = ();

    fn handle(&mut self, order: Order, ctx: &mut Context<Self>) {
        let (goal, reply) = match order {
            Order::Apply(_, reply) | Order::Control(_, _, reply) if self.hub.closing.is_cancelled() => {
                (Err(closed(())), reply)
            }
            Order::Apply(specs, reply) => (self.apply(specs, ctx), reply),
            Order::Control(id, control, reply) => (self.control(id, control), reply),
            Order::CheckReadiness(reply) => return drop(reply.send(self.readiness())),
            Order::Close(reply) => {
                self.planner.reach(Lifetime::Closed);
                self.closing = Some((reply, Vec::new()));
                return self.advance(ctx);
            }
        };
        match goal {
            Ok(goal) => self.waiters.push(Waiter { goal, reply }),
            Err(error) => drop(reply.send(Err(error))),
        }
        self.advance(ctx);
    }
}

impl Handler<News> for Supervisor {
    type Result = ();

    fn handle(&mut self, News { plugin, run, report }: News, ctx: &mut Context<Self>) {
        if let (Report::Crashed { cause, .. }, Some(child)) = (&report, self.children.get(&plugin)) {
            tracing::error!(plugin = &*plugin, outcome = "crashed", "{cause}");
            child.record.facts.lock().last_cause = Some(cause.to_string());
        }
        self.planner.report(&plugin, run, report, self.epoch.elapsed());
        self.advance(ctx);
    }
}

impl Handler<Stopped> for Supervisor {
    type Result = ();

    fn handle(&mut self, Stopped { plugin, run, abandoned }: Stopped, ctx: &mut Context<Self>) {
        if let Some((_, all_abandoned)) = &mut self.closing {
            all_abandoned.extend(abandoned);
        }
        self.planner.report(&plugin, run, Report::Stopped, self.epoch.elapsed());
        self.advance(ctx);
    }
}

impl Supervisor {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            planner: Planner::default(),
            children: Children::default(),
            published: Plan::default(),
            waiters: Vec::new(),
            epoch: Instant::now(),
            timer: None,
            is_opening: false,
            closing: None,
        }
    }

    fn apply(&mut self, specs: Vec<Spec>, ctx: &mut Context<Self>) -> Result<Goal, Error> {
        let mut ids = HashSet::new();
        if let Some(twin) = specs.iter().find(|spec| !ids.insert(spec.id.clone())) {
            let error = ErrorKind::Invalid.because(format!("two plugins have the id \"{}\"", twin.id));
            self.hub.drop_elsewhere(specs);
            return Err(error);
        }
        let mut before = std::mem::take(&mut self.children);
        let (mut wanted, mut changed) = (Vec::new(), Vec::new());
        for spec in specs {
            let id = spec.id.clone();
            let known = before.swap_remove(&id);
            let mut child = known.unwrap_or_else(|| Child::new(&self.hub, id.clone(), ctx.address().downgrade()));
            let wanted_before = child.wanted;
            wanted.push(child.want(&self.hub, spec));
            if child.wanted != wanted_before || child.standing.is_changing {
                changed.push(id.clone());
            }
            self.children.insert(id, child);
        }
        for (id, mut leaving) in before {
            leaving.wanted = None;
            changed.push(id.clone());
            self.children.insert(id, leaving);
        }
        self.planner.want(wanted);
        for child in self.children.values_mut() {
            child.prune(&self.hub, &self.planner);
        }
        self.publish_roster();
        Ok(if self.planner.lifetime() == Lifetime::Starting { Goal::Open } else { Goal::Settled(changed) })
    }

    fn control(&mut self, plugin: Arc<str>, control: Control) -> Result<Goal, Error> {
        let Some(child) = self.children.get(&plugin) else {
            return Err(unknown("plugin", &plugin, self.children.keys().map(|id| &**id)));
        };
        let newest = child.newest();
        if let (Control::Kill, Some(instance)) = (control, newest) {
            instance.crash("killed on request".into());
        }
        if control == Control::Restart {
            child.record.poison.forget_all();
        }
        let run = newest.map_or(0, |instance| instance.run);
        self.planner.control(&plugin, control);
        Ok(Goal::Controlled { plugin, control, run })
    }

    fn readiness(&self) -> Result<(), Error> {
        if !self.hub.ready.is_cancelled() || self.hub.closing.is_cancelled() {
            return Err(ErrorKind::Unavailable.because("the plugins are starting or stopping"));
        }
        match self.planner.shortfall() {
            Some((plugin, why)) => Err(ErrorKind::Unavailable.because(why).by(&plugin)),
            None => Ok(()),
        }
    }

    /// Asks the planner what follows from the latest news. The plan is out before anything is done or said about it.
    pub(super) fn advance(&mut self, ctx: &mut Context<Self>) {
        if self.hub.closing.is_cancelled() {
            self.planner.reach(Lifetime::Draining);
        }
        let steps = self.planner.advance(self.epoch.elapsed());
        let plan = self.planner.plan();
        let mut stops_something = false;
        for step in &steps {
            if let Step::Stop { plugin, run } = step {
                // From here on it can register nothing, so the publication below removes all that it has registered.
                self.children[plugin].instances[run].advance(Phase::Stopping);
                stops_something = true;
            }
        }
        if plan == self.published && !stops_something {
            return self.carry_out(steps, ctx);
        }
        let in_force = self.put_in_force(&plan);
        self.published = plan;
        // The actor of the chains runs no plugin code, so this wait is short.
        let published = self.hub.chains_actor.send(Publish(in_force));
        ctx.wait(published.into_actor(self).map(|_, supervisor, ctx| supervisor.carry_out(steps, ctx)));
    }

    /// Turns the numbers of a plan into instances and sites, and lets the instances in it know that they are in force.
    fn put_in_force(&self, plan: &Plan) -> Arc<InForce> {
        let instances: foldhash::HashMap<_, _> = self.children.values().flat_map(|child| &child.instances).collect();
        for run in &plan.in_force {
            instances[run].put_in_force();
        }
        Arc::new(InForce {
            number: crate::id::serial(),
            lifetime: plan.lifetime,
            positions: plan.in_force.iter().enumerate().map(|(position, run)| (*run, position)).collect(),
            required: plan.required.iter().map(|run| instances[run].clone()).collect(),
            holds: plan.holds.iter().map(|hold| self.locate(hold)).collect(),
        })
    }

    fn locate(&self, hold: &planner::Hold) -> Hold {
        let child = &self.children[&hold.plugin];
        let (sites, reason, limits) = match hold.kind {
            HoldKind::Absent { last_run, has_successor } => {
                let instance = &child.instances[&last_run];
                let reason = if has_successor { HoldReason::Replaced } else { HoldReason::Absent };
                (instance.sites(), reason, instance.settings.supervision)
            }
            HoldKind::Outdated { version } => {
                let spec = &child.versions[&version];
                let sites = spec.urgent_for.iter().map(|domain| Site::Domain(domain)).collect();
                (sites, HoldReason::Outdated, spec.settings.supervision)
            }
        };
        let (plugin, failure) = (hold.plugin.clone(), hold.failure.clone());
        Hold { plugin, sites, reason, failure, patience: limits.patience, position: child.record.position() }
    }

    fn carry_out(&mut self, steps: Vec<Step>, ctx: &mut Context<Self>) {
        self.update_statuses(ctx);
        for step in steps {
            match step {
                Step::Start { plugin, run, target, purpose } => {
                    let child = &mut self.children[&plugin];
                    child.start(run, target, purpose, ctx.address().downgrade());
                    child.prune(&self.hub, &self.planner);
                }
                Step::Stop { plugin, .. } => self.children[&plugin].stop(),
            }
        }
        self.open_if_started(ctx);
        self.answer_waiters();
        self.set_timer(ctx);
    }

    fn update_statuses(&mut self, ctx: &mut Context<Self>) {
        let mut remaining = 0;
        for (id, standing) in self.planner.standings() {
            remaining += 1;
            let child = &mut self.children[id];
            if child.standing != standing && child.may_show(&standing, &self.hub, ctx) {
                child.show(&self.hub, standing);
                child.prune(&self.hub, &self.planner);
            }
        }
        if remaining < self.children.len() {
            for (_, child) in self.children.extract_if(.., |id, _| !self.planner.knows(id)) {
                child.remove(&self.hub);
            }
            self.publish_roster();
        }
    }

    fn publish_roster(&self) {
        let mut records = Vec::with_capacity(self.children.len());
        for (position, child) in self.children.values().enumerate() {
            child.record.position.store(position, Relaxed);
            records.push(child.record.clone());
        }
        self.hub.roster.store(Arc::new(records));
    }

    fn answer_waiters(&mut self) {
        for waiter in std::mem::take(&mut self.waiters) {
            match waiter.goal.outcome(&self.planner, &self.children) {
                Some(outcome) => drop(waiter.reply.send(outcome)),
                None if waiter.reply.is_closed() => {}
                None => self.waiters.push(waiter),
            }
        }
        if let Some((reply, abandoned)) = self.closing.take_if(|_| self.planner.is_idle()) {
            for (_, child) in self.children.drain(..) {
                child.remove(&self.hub);
            }
            self.planner = Planner::default();
            self.planner.reach(Lifetime::Closed);
            self.publish_roster();
            drop(reply.send(abandoned));
        }
    }

    fn set_timer(&mut self, ctx: &mut Context<Self>) {
        if let Some(timer) = self.timer.take() {
            ctx.cancel_future(timer);
        }
        if let Some(deadline) = self.planner.next_deadline() {
            let pause = deadline.saturating_sub(self.epoch.elapsed());
            self.timer = Some(ctx.run_later(pause, Self::advance));
        }
    }

    /// Admits calls once the first set of plugins has started and each domain has been replayed for it.
    fn open_if_started(&mut self, ctx: &mut Context<Self>) {
        if self.planner.lifetime() == Lifetime::Open {
            self.hub.ready.cancel();
        }
        if self.is_opening || !self.planner.has_accepted() {
            return;
        }
        self.is_opening = true;
        let hub = self.hub.clone();
        let replayed = async move { hub.domains.flush().await };
        ctx.spawn(replayed.into_actor(self).map(|replayed, supervisor, ctx| {
            match replayed {
                Ok(()) if supervisor.planner.start_failure().is_none() => supervisor.planner.reach(Lifetime::Open),
                Ok(()) => {}
                Err(error) => {
                    supervisor.waiters.drain(..).for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))))
                }
            }
            supervisor.advance(ctx);
        }));
    }
}
