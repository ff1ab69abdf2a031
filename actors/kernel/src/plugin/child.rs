//! What the supervisor keeps for one plugin: its actor, its record, and the things that the planner knows by number.

use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, WeakAddr};

use super::actor::{PluginActor, Start, Stop};
use super::{Instance, Record, Site, Spec, State, Supervisor};
use crate::hub::Hub;
use crate::id;
use crate::planner::{Planner, Purpose, RunId, Standing, Target, Version, Wanted};

pub(super) struct Child {
    pub record: Arc<Record>,
    actor: Addr<PluginActor>,
    pub versions: BTreeMap<Version, Spec>,
    /// The instance that runs, and the last one that was in force.
    pub instances: BTreeMap<RunId, Arc<Instance>>,
    pub wanted: Option<Target>,
    /// How it stood when the planner was last asked.
    pub standing: Standing,
    /// The newest run for which the domains have been asked to replay, and the newest for which they have done so.
    replay_asked: RunId,
    replay_done: RunId,
}

impl Child {
    pub fn new(hub: &Arc<Hub>, id: Arc<str>, supervisor: WeakAddr<Supervisor>) -> Self {
        Self {
            record: Record::new(id),
            actor: PluginActor::new(hub.clone(), supervisor).start(),
            versions: BTreeMap::new(),
            instances: BTreeMap::new(),
            wanted: None,
            standing: Standing::default(),
            replay_asked: 0,
            replay_done: 0,
        }
    }

    /// Describes a spec to the planner. One that is like a known version gets that version's number.
    pub fn want(&mut self, hub: &Hub, spec: Spec) -> Wanted {
        let known = self.versions.iter().find(|(_, known)| known.is_same_version(&spec));
        let version = known.map_or_else(id::serial, |(version, _)| *version);
        let wanted = Wanted {
            id: spec.id.clone(),
            target: Target { version, optional: spec.settings.optional },
            load_error: spec.code.as_ref().err().map(|cause| cause.as_str().into()),
            is_urgent: !spec.urgent_for.is_empty(),
            limits: spec.settings.supervision,
        };
        self.wanted = Some(wanted.target);
        match self.versions.entry(version) {
            btree_map::Entry::Vacant(place) => drop(place.insert(spec)),
            btree_map::Entry::Occupied(_) => hub.drop_elsewhere(spec),
        }
        wanted
    }

    fn spec(&self, target: Target) -> Spec {
        let mut spec = self.versions[&target.version].clone();
        spec.settings.optional = target.optional;
        spec
    }

    /// The newest instance, which may have stopped.
    pub fn newest(&self) -> Option<&Arc<Instance>> {
        self.instances.values().next_back()
    }

    pub fn start(&mut self, run: RunId, target: Target, purpose: Purpose, supervisor: WeakAddr<Supervisor>) {
        let spec = self.spec(target);
        let known_defects = (purpose == Purpose::Replacement).then(|| self.defects_last_in_force());
        let instance = Instance::new(self.record.clone(), run, target.version, spec.settings.clone(), Some(supervisor));
        let mut facts = self.record.facts.lock();
        facts.instance = Arc::downgrade(&instance);
        if purpose == Purpose::Recovery {
            facts.restarts += 1;
        }
        drop(facts);
        self.instances.insert(run, instance.clone());
        self.actor.do_send(Start { instance, spec, known_defects });
    }

    fn defects_last_in_force(&self) -> Vec<String> {
        let last = self.instances.values().rfind(|instance| instance.was_in_force());
        last.map(|instance| instance.defects()).unwrap_or_default()
    }

    pub fn stop(&self) {
        self.actor.do_send(Stop);
    }

    /// Lets go of the code of a plugin that has stopped for good.
    pub fn remove(self, hub: &Hub) {
        let shown = self.record.facts.lock().spec.take();
        hub.drop_elsewhere((shown, self.versions));
    }

    /// Lets go of the versions and the instances that the planner has no more use for.
    pub fn prune(&mut self, hub: &Hub, planner: &Planner) {
        let (targets, runs) = planner.in_use(&self.record.id);
        self.instances.retain(|run, _| runs.contains(run));
        let is_unused = |version: &Version, _: &mut Spec| targets.iter().all(|target| target.version != *version);
        for (_, spec) in self.versions.extract_if(.., is_unused) {
            hub.drop_elsewhere(spec);
        }
    }

    /// A plugin is shown as active only once readers of its domains see its transforms. Until then this asks for that.
    pub fn may_show(&mut self, standing: &Standing, hub: &Arc<Hub>, ctx: &mut Context<Supervisor>) -> bool {
        let Some(instance) = self.newest().filter(|_| standing.state == State::Active) else { return true };
        let has_transforms = instance.sites().iter().any(|site| matches!(site, Site::Domain(_)));
        let run = instance.run;
        // At start-up the domains are replayed before any plugin is active.
        if !has_transforms || !hub.ready.is_cancelled() {
            self.replay_done = run;
        }
        if self.replay_done < run && self.replay_asked < run {
            self.replay_asked = run;
            let (hub, id) = (hub.clone(), self.record.id.clone());
            let replayed = actix::fut::wrap_future(async move { hub.domains.flush().await });
            ctx.spawn(replayed.map(move |_, supervisor: &mut Supervisor, ctx| {
                if let Some(child) = supervisor.children.get_mut(&id) {
                    child.replay_done = child.replay_done.max(run);
                }
                supervisor.advance(ctx);
            }));
        }
        self.replay_done == run
    }

    /// Brings the plugin's status up to date, and logs and announces what has changed.
    pub fn show(&mut self, hub: &Hub, standing: Standing) {
        let before = std::mem::replace(&mut self.standing, standing);
        let (now, plugin) = (&self.standing, &*self.record.id);
        let mut facts = self.record.facts.lock();
        if let Some(target) = now.target.filter(|_| now.target != before.target) {
            let spec = self.spec(target);
            facts.warnings.clear();
            if let Err(cause) = &spec.code {
                tracing::error!(plugin, outcome = "crashed", "{cause}");
                facts.last_cause = Some(cause.clone());
            }
            if let Some(replaced) = facts.spec.replace(spec) {
                hub.drop_elsewhere(replaced);
            }
        }
        facts.state = now.state;
        facts.stale = now.stale.as_deref().map(str::to_owned);
        drop(facts);

        if let Some(why) = now.stale.as_ref().filter(|_| now.stale != before.stale) {
            tracing::error!(plugin, "the last good version stays in force: {why}");
        }
        if now.state != before.state {
            if before.state != State::Starting && !hub.closing.is_cancelled() {
                tracing::info!(plugin, "now {}", now.state);
            }
            hub.bus.publish("plugin.updated", || serde_json::json!({}));
        }
    }
}
