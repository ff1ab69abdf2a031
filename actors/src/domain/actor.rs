//! The actor of a domain. Replays run outside it, one at a time, so its mailbox is never suspended.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use actix::prelude::*;
use tokio::sync::oneshot;

use super::Editor;
use super::handle::Published;
use super::replay::{self, Transform};
use crate::Error;
use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Change, Hold};

pub(super) type Answer<E> = Result<Arc<<E as Editor>::Snapshot>, Error>;

#[derive(Message)]
#[rtype(result = "()")]
pub(super) enum Request<E: Editor> {
    Add(Arc<Transform<E>>),
    Remove(u64),
    /// What the transforms read has changed. A lazy replay waits until somebody asks for a snapshot.
    Invalidate {
        lazily: bool,
    },
    Change(Change),
    Snapshot(Patience, oneshot::Sender<Answer<E>>),
    Clear,
}

/// What a request for an up-to-date snapshot does while the domain is held.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    /// Wait for the plugin that is restarting.
    Wait,
    /// Report the hold.
    Refuse,
    /// Take a snapshot that is not published. `upstream` says that one is needed even if this domain is not held.
    Preview { upstream: bool },
}

pub(super) struct DomainActor<E: Editor> {
    hub: Weak<Hub>,
    published: Arc<Published<E>>,
    transforms: Vec<Arc<Transform<E>>>,
    holds: Vec<Hold>,
    waiters: Vec<(Patience, oneshot::Sender<Answer<E>>)>,
    /// Something has changed since the last replay that could be published began.
    stale: bool,
    /// A replay is wanted even if nobody waits for it.
    due: bool,
    replaying: bool,
}

impl<E: Editor> DomainActor<E> {
    pub fn new(hub: Weak<Hub>, published: Arc<Published<E>>) -> Self {
        let (transforms, holds, waiters) = (Vec::new(), Vec::new(), Vec::new());
        Self { hub, published, transforms, holds, waiters, stale: true, due: false, replaying: false }
    }

    fn change(&mut self, change: Change) {
        match change {
            Change::Withdraw { instance, hold, reloading } => {
                let theirs = self.transforms.extract_if(.., |transform| Arc::ptr_eq(&transform.place.owner, &instance));
                let Some(restricted) = theirs.map(|transform| transform.restricts.load(Relaxed)).reduce(|a, b| a | b)
                else {
                    return;
                };
                // A reload holds every domain it touches, so that the old entries give way to the new in one step.
                let hold = hold
                    .filter(|hold| (restricted || reloading) && self.holds.iter().all(|old| old.plugin != hold.plugin));
                self.holds.extend(hold.map(|hold| Hold { restricts: restricted, ..hold }));
                (self.stale, self.due) = (true, true);
            }
            Change::Escalate(new) => {
                self.holds.retain(|hold| hold.plugin != new.plugin || hold.restricts);
                self.holds
                    .iter_mut()
                    .filter(|hold| hold.plugin == new.plugin)
                    .for_each(|hold| hold.failure = new.failure.clone());
            }
            Change::Release(plugin) => self.holds.retain(|hold| hold.plugin != plugin),
            Change::Reorder => self.stale |= self.transforms.len() > 1,
        }
    }

    fn answer(&mut self, whom: impl Fn(Patience) -> bool, answer: &Answer<E>) {
        for (_, waiter) in self.waiters.extract_if(.., |(patience, _)| whom(*patience)) {
            drop(waiter.send(answer.clone()));
        }
    }

    /// Answers whom it can, and starts a replay for the rest.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        let is_preview = |patience| matches!(patience, Patience::Preview { .. });
        let needs_private = |patience| patience == Patience::Preview { upstream: true };
        let hold = self.holds.iter().max_by_key(|hold| hold.failure.is_some()).cloned();
        if let Some(hold) = &hold {
            let refusal = Err(hold.refusal(&format!("the {} domain", E::NAME)));
            self.answer(
                |patience| patience == Patience::Refuse || (hold.failure.is_some() && !is_preview(patience)),
                &refusal,
            );
        }
        self.published.held.store(hold.is_some(), Relaxed);
        let Some(hub) = self.hub.upgrade().filter(|_| !self.replaying) else { return };
        if hold.is_none() && !self.stale {
            self.due = false;
            self.answer(|patience| !needs_private(patience), &Ok(self.published.snapshot.load_full()));
        }
        let public = hold.is_none() && (self.due || self.waiters.iter().any(|(patience, _)| !needs_private(*patience)));
        let served = |patience| if public { !needs_private(patience) } else { is_preview(patience) };
        let waiters: Vec<_> = self.waiters.extract_if(.., |(patience, _)| served(*patience)).collect();
        if !public && waiters.is_empty() {
            return;
        }
        if public {
            (self.stale, self.due) = (false, false);
        }
        self.replaying = true;
        self.transforms.sort_by_key(|transform| transform.place.key());
        let replay = hub.tokio.spawn(replay::run(hub.clone(), self.transforms.clone(), !public));
        ctx.spawn(replay.into_actor(self).map(move |outcome, actor, ctx| {
            let answer = outcome.map_err(closed).and_then(|outcome| outcome).map(Arc::new);
            actor.published.replays.fetch_add(1, Relaxed);
            match &answer {
                Ok(snapshot) if public => actor.published.replace(&hub, snapshot.clone()),
                _ => actor.stale |= public,
            }
            waiters.into_iter().for_each(|(_, waiter)| drop(waiter.send(answer.clone())));
            actor.replaying = false;
            actor.advance(ctx);
        }));
    }
}

impl<E: Editor> Actor for DomainActor<E> {
    type Context = Context<Self>;
}

impl<E: Editor> Handler<Request<E>> for DomainActor<E> {
    type Result = ();

    fn handle(&mut self, request: Request<E>, ctx: &mut Context<Self>) {
        match request {
            // A transform that arrives after its instance was withdrawn would never be removed.
            Request::Add(transform) if transform.place.owner.has_reached(crate::plugin::Phase::Stopping) => {}
            Request::Add(transform) => {
                self.transforms.push(transform);
                self.stale = true;
            }
            Request::Remove(serial) => {
                self.stale |= self.transforms.extract_if(.., |transform| transform.place.serial == serial).count() > 0;
            }
            Request::Invalidate { lazily } => (self.stale, self.due) = (true, self.due || !lazily),
            Request::Change(change) => self.change(change),
            Request::Snapshot(patience, waiter) => {
                self.waiters.retain(|(_, waiter)| !waiter.is_closed());
                self.waiters.push((patience, waiter));
            }
            Request::Clear => {
                self.published.snapshot.store(Arc::default());
                return ctx.stop();
            }
        }
        self.advance(ctx);
    }
}
