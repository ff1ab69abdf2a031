//! The actor of a domain. Replays run outside it, one at a time, so its mailbox is never suspended.
//!
//! While a required plugin that has transforms here is not in force, the domain is *held*: nothing is replayed, and
//! readers keep the last snapshot, which has all that the plugin added, changed and removed. Once the required plugins
//! here have changed, that snapshot is *outdated*, and readers wait for the next one or are refused.

use std::sync::{Arc, Weak};

use actix::prelude::*;
use tokio::sync::oneshot;

use super::published::{AnyPublished, AnySnapshot};
use super::replay::Transform;
use crate::Error;
use crate::error::closed;
use crate::hub::Hub;
use crate::planner::Lifetime;
use crate::plugin::{Hold, HoldReason, InForce, Instance, Phase, Place, Site};

pub(super) type Answer = Result<AnySnapshot, Error>;

#[derive(Message)]
#[rtype(result = "()")]
pub(super) enum Request {
    Add(Arc<Transform>),
    Remove(u64),
    /// What the transforms read has changed. A lazy replay waits until somebody asks for a snapshot.
    Invalidate {
        lazily: bool,
    },
    /// The supervisor has published a new set of plugins in force.
    Follow,
    Snapshot(Need, oneshot::Sender<Answer>),
    Clear,
}

/// Which snapshot a reader asks for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// One that is not outdated. `waits` says whether to wait for a plugin that is restarting, or to report the hold.
    Valid { waits: bool },
    /// One with every change so far.
    Latest { waits: bool },
    /// One with the transforms of every instance that runs, in force or not. It is not published.
    Preview { upstream_differs: bool },
}

pub(super) struct DomainActor {
    hub: Weak<Hub>,
    published: Arc<dyn AnyPublished>,
    /// The transforms of every instance that runs, whether or not it is in force.
    transforms: Vec<Arc<Transform>>,
    in_force: Arc<InForce>,
    /// The transforms that are in force, in order.
    current: Vec<Arc<Transform>>,
    waiters: Vec<(Need, oneshot::Sender<Answer>)>,
    /// Counts the changes to the required plugins of this domain and of its upstream domains.
    revision: u64,
    /// The revision that the published snapshot was built for.
    published_revision: u64,
    /// The last preview, with the count of edits to all domains when it was begun.
    preview: Option<(u64, AnySnapshot)>,
    /// Whether something has changed since the start of the last replay that was not a preview.
    is_stale: bool,
    /// A replay is wanted even if nobody waits for it.
    is_due: bool,
    is_replaying: bool,
}

impl DomainActor {
    pub fn start_for(hub: Weak<Hub>, published: Arc<dyn AnyPublished>) -> Addr<Self> {
        Self {
            hub,
            published,
            transforms: Vec::new(),
            in_force: Arc::default(),
            current: Vec::new(),
            waiters: Vec::new(),
            revision: 0,
            published_revision: 0,
            preview: None,
            is_stale: true,
            is_due: false,
            is_replaying: false,
        }
        .start()
    }

    /// Catches up with the set of plugins in force that the supervisor has last published.
    fn follow(&mut self, hub: &Hub) {
        if hub.in_force.load().number == self.in_force.number {
            return;
        }
        let before = std::mem::replace(&mut self.in_force, hub.in_force.load_full());
        let mut sites = self.published.upstream().iter().map(|name| Site::Domain(name)).chain([self.published.site()]);
        if sites.any(|site| self.in_force.differs_at(&before, site)) {
            self.revision += 1;
            self.is_stale = true;
        }
        self.choose_transforms(hub);
        if self.is_stale && matches!(self.in_force.lifetime, Lifetime::Open | Lifetime::Draining) {
            self.is_due = true;
        }
        if let Some(preview) = self.preview.take() {
            hub.drop_elsewhere(preview);
        }
    }

    /// Works out which transforms are in force, and forgets those of instances that have stopped.
    fn choose_transforms(&mut self, hub: &Hub) {
        let position = |owner: &Instance| self.in_force.position(owner);
        let has_stopped = |owner: &Instance| owner.has_reached(Phase::Stopping) && position(owner).is_none();
        let stopped: Vec<_> = self.transforms.extract_if(.., |each| has_stopped(&each.place.owner)).collect();
        let current = in_order(&self.transforms, &position);
        if current.iter().map(Arc::as_ptr).ne(self.current.iter().map(Arc::as_ptr)) {
            self.is_stale = true;
        }
        self.current = current;
        if !stopped.is_empty() {
            hub.drop_elsewhere(stopped);
        }
    }

    fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.in_force.holds_at(self.published.site())
    }

    /// Whether a required plugin is missing, counting one whose crash the supervisor has not heard of yet.
    fn is_held(&self) -> bool {
        let is_missing = |owner: &Instance| !owner.settings.optional && owner.has_reached(Phase::Stopping);
        self.holds().any(|hold| hold.reason != HoldReason::Outdated)
            || self.current.iter().any(|each| is_missing(&each.place.owner))
    }

    fn is_outdated(&self) -> bool {
        self.published_revision != self.revision || self.holds().any(|hold| hold.reason == HoldReason::Outdated)
    }

    /// Whether a preview would be built from other transforms than the published snapshot.
    fn has_unpublished_transforms(&self) -> bool {
        self.is_held() || self.transforms.len() != self.current.len()
    }

    /// The answer for a waiter, if it needs no replay.
    fn answer_at_once(&self, need: Need, hub: &Hub) -> Option<Answer> {
        let published = || Some(Ok(self.published.current()));
        let is_latest = !self.is_stale && !self.is_replaying && !self.is_held();
        let (waits, hold) = match need {
            Need::Valid { .. } if !self.is_outdated() => return published(),
            Need::Valid { waits } => (waits, Hold::gravest(self.holds())),
            Need::Latest { .. } if is_latest => return published(),
            Need::Latest { waits } => {
                (waits, Hold::gravest(self.holds().filter(|hold| hold.reason != HoldReason::Outdated)))
            }
            Need::Preview { .. } if is_latest && !self.needs_private_replay(need) => return published(),
            Need::Preview { .. } => {
                let (edits, preview) = self.preview.as_ref()?;
                return if *edits == hub.domains.edits() { Some(Ok(preview.clone())) } else { None };
            }
        };
        // A reader that may wait is refused only if the plugin has failed, since it will not come back then.
        match hold {
            Some(hold) if hold.failure.is_some() || !waits => Some(Err(hold.refusal(self.published.site()))),
            _ => None,
        }
    }

    fn needs_private_replay(&self, need: Need) -> bool {
        matches!(need, Need::Preview { upstream_differs } if upstream_differs || self.has_unpublished_transforms())
    }

    /// Answers the waiters that need no replay, and starts a replay for the others.
    fn advance(&mut self, hub: Arc<Hub>, ctx: &mut Context<Self>) {
        self.follow(&hub);
        // No set of plugins has the number `u64::MAX`, so with that value every reader has to ask this actor.
        let valid_under = if self.is_outdated() { u64::MAX } else { self.in_force.number };
        self.published.set_valid_under(valid_under);
        for (need, waiter) in std::mem::take(&mut self.waiters) {
            match self.answer_at_once(need, &hub) {
                Some(answer) => drop(waiter.send(answer)),
                None if waiter.is_closed() => {}
                None => self.waiters.push((need, waiter)),
            }
        }
        if self.is_replaying {
            return;
        }
        let (private, public): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.waiters).into_iter().partition(|(need, _)| self.needs_private_replay(*need));
        if self.is_stale && !self.is_held() && (self.is_due || !public.is_empty()) {
            self.waiters = private;
            self.replay_and_publish(hub, public, ctx);
        } else {
            self.waiters = public;
            if !private.is_empty() {
                self.replay_privately(hub, private, ctx);
            }
        }
    }

    fn replay_and_publish(
        &mut self,
        hub: Arc<Hub>,
        waiters: Vec<(Need, oneshot::Sender<Answer>)>,
        ctx: &mut Context<Self>,
    ) {
        self.is_stale = false;
        self.is_due = false;
        self.is_replaying = true;
        let revision = self.revision;
        let replay = hub.tokio.spawn(self.published.clone().replay(hub.clone(), self.current.clone(), Some(revision)));
        ctx.spawn(replay.into_actor(self).map(move |outcome, actor, ctx| {
            let answer = outcome.map_err(closed).flatten();
            actor.is_replaying = false;
            match &answer {
                Ok(snapshot) => {
                    actor.published.replace(&hub, snapshot.clone());
                    actor.published_revision = revision;
                }
                Err(_) => actor.is_stale = true,
            }
            for (need, waiter) in waiters {
                // Such a reader goes back to waiting in two cases. A new snapshot may already be outdated, so it is
                // checked again. And if a plugin crashed during the replay, the reader waits for its restart.
                if matches!(need, Need::Valid { .. }) && (answer.is_ok() || actor.is_held()) {
                    actor.waiters.push((need, waiter));
                } else {
                    drop(waiter.send(answer.clone()));
                }
            }
            actor.advance(hub, ctx);
        }));
    }

    fn replay_privately(
        &mut self,
        hub: Arc<Hub>,
        waiters: Vec<(Need, oneshot::Sender<Answer>)>,
        ctx: &mut Context<Self>,
    ) {
        self.is_replaying = true;
        let transforms = in_order(&self.transforms, &|owner| Some(owner.record.position()));
        let edits = hub.domains.edits();
        let replay = hub.tokio.spawn(self.published.clone().replay(hub.clone(), transforms, None));
        ctx.spawn(replay.into_actor(self).map(move |outcome, actor, ctx| {
            let answer = outcome.map_err(closed).flatten();
            actor.is_replaying = false;
            let preview = answer.as_ref().ok().map(|preview| (edits, preview.clone()));
            if let Some(older) = std::mem::replace(&mut actor.preview, preview) {
                hub.drop_elsewhere(older);
            }
            for (_, waiter) in waiters {
                drop(waiter.send(answer.clone()));
            }
            actor.advance(hub, ctx);
        }));
    }
}

/// The transforms of the plugins that `position` places, in the order in which they run.
fn in_order(transforms: &[Arc<Transform>], position: &dyn Fn(&Instance) -> Option<usize>) -> Vec<Arc<Transform>> {
    let order = Place::order(&mut transforms.iter().map(|transform| &transform.place), position);
    order.into_iter().map(|index| transforms[index].clone()).collect()
}

impl Actor for DomainActor {
    type Context = Context<Self>;
}

impl Handler<Request> for DomainActor {
    type Result = ();

    fn handle(&mut self, request: Request, ctx: &mut Context<Self>) {
        let Some(hub) = self.hub.upgrade() else { return };
        self.follow(&hub);
        match request {
            Request::Add(transform) => {
                hub.domains.note_edit();
                self.transforms.push(transform);
                self.choose_transforms(&hub);
            }
            Request::Remove(serial) => {
                if let Some(at) = self.transforms.iter().position(|each| each.place.serial == serial) {
                    hub.domains.note_edit();
                    let removed = self.transforms.remove(at);
                    removed.place.owner.leave(self.published.site());
                    self.choose_transforms(&hub);
                    hub.drop_elsewhere(removed);
                }
            }
            Request::Invalidate { lazily } => {
                hub.domains.note_edit();
                self.is_stale = true;
                if !lazily {
                    self.is_due = true;
                }
            }
            Request::Follow => {}
            Request::Snapshot(need, waiter) => self.waiters.push((need, waiter)),
            Request::Clear => {
                let snapshot = self.published.take();
                self.current.clear();
                hub.drop_elsewhere((snapshot, self.preview.take(), std::mem::take(&mut self.transforms)));
                return ctx.stop();
            }
        }
        self.advance(hub, ctx);
    }
}
