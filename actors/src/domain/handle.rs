//! Reading a domain and sending its actor requests.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};

use actix::{Actor, Addr};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{oneshot, watch};

use super::actor::{Answer, DomainActor, Need, Request};
use super::published::Published;
use super::replay::{Code, Transform};
use super::{Editor, RemoteTransform};
use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Hold, Instance, Phase, Site};
use crate::{Context, Error, ErrorKind, Registration, Result};

pub(crate) struct Handle<E: Editor> {
    actor: Addr<DomainActor<E>>,
    published: Arc<Published<E>>,
}

impl<E: Editor> Handle<E> {
    pub fn start(hub: &Weak<Hub>) -> Box<dyn AnyDomain> {
        let published = Arc::<Published<E>>::default();
        Box::new(Self { actor: DomainActor::<E>::new(hub.clone(), published.clone()).start(), published })
    }

    pub fn published(&self) -> Arc<E::Snapshot> {
        self.published.snapshot.load_full()
    }

    /// A snapshot with every change so far, even those that cannot be published yet.
    pub(super) async fn preview(&self, hub: &Hub) -> Answer<E> {
        let mut upstream_differs = false;
        for domain in hub.domains.upstream(E::UPSTREAM) {
            upstream_differs |= domain.preview_differs(hub).await;
        }
        self.request(Need::Preview { upstream_differs }).await
    }

    pub(super) fn request(&self, need: Need) -> impl Future<Output = Answer<E>> + use<E> {
        let (waiter, answer) = oneshot::channel();
        self.actor.do_send(Request::Snapshot(need, waiter));
        async { answer.await.map_err(closed)? }
    }
}

pub(crate) trait AnyDomain: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn upstream(&self) -> &'static [&'static str];
    fn replays(&self) -> u64;
    /// Whether the published snapshot is known not to be outdated.
    fn is_valid(&self, hub: &Hub) -> bool;
    /// Waits until it is not, as long as no plugin has failed.
    fn until_valid(&self) -> BoxFuture<'static, Result<(), Error>>;
    /// Runs the transforms of every instance, and says whether the result is not the published snapshot.
    fn preview_differs<'a>(&'a self, hub: &'a Hub) -> BoxFuture<'a, bool>;
    fn follow_the_supervisor(&self);
    fn invalidate(&self, lazily: bool);
    fn clear(&self);
    /// Publishes what has changed, or reports why that cannot be done now.
    fn flush(&self) -> BoxFuture<'static, Result<(), Error>>;
    /// Publishes what has changed, waiting out a restart.
    fn settle(&self) -> BoxFuture<'static, Result<(), Error>>;
    fn transform(
        &self,
        ctx: &Context,
        code: Arc<dyn RemoteTransform>,
    ) -> BoxFuture<'static, Result<Registration, Error>>;
}

impl<E: Editor> AnyDomain for Handle<E> {
    fn name(&self) -> &'static str {
        E::NAME
    }

    fn upstream(&self) -> &'static [&'static str] {
        E::UPSTREAM
    }

    fn replays(&self) -> u64 {
        self.published.replays.load(Relaxed)
    }

    fn is_valid(&self, hub: &Hub) -> bool {
        self.published.valid_under.load(SeqCst) == hub.in_force.load().number
    }

    fn until_valid(&self) -> BoxFuture<'static, Result<(), Error>> {
        self.request(Need::Valid { waits: true }).map(|answer| answer.map(drop)).boxed()
    }

    fn preview_differs<'a>(&'a self, hub: &'a Hub) -> BoxFuture<'a, bool> {
        self.preview(hub).map(|preview| !preview.is_ok_and(|preview| Arc::ptr_eq(&preview, &self.published()))).boxed()
    }

    fn follow_the_supervisor(&self) {
        self.actor.do_send(Request::Follow);
    }

    fn invalidate(&self, lazily: bool) {
        self.actor.do_send(Request::Invalidate { lazily });
    }

    fn clear(&self) {
        self.actor.do_send(Request::Clear);
    }

    fn flush(&self) -> BoxFuture<'static, Result<(), Error>> {
        self.request(Need::Latest { waits: false }).map(|answer| answer.map(drop)).boxed()
    }

    fn settle(&self) -> BoxFuture<'static, Result<(), Error>> {
        self.request(Need::Latest { waits: true }).map(|answer| answer.map(drop)).boxed()
    }

    fn transform(
        &self,
        ctx: &Context,
        code: Arc<dyn RemoteTransform>,
    ) -> BoxFuture<'static, Result<Registration, Error>> {
        ctx.domain::<E>().add(Code::Remote(code)).boxed()
    }
}

/// Every domain, upstream ones first.
pub(crate) struct Domains {
    pub(super) all: Vec<Box<dyn AnyDomain>>,
    /// Counts what may alter a replay of any domain, so that a preview can be reused until then.
    edits: AtomicU64,
}

impl Domains {
    pub fn new(all: Vec<Box<dyn AnyDomain>>) -> Self {
        Self { all, edits: AtomicU64::new(0) }
    }

    pub(super) fn edits(&self) -> u64 {
        self.edits.load(Relaxed)
    }

    pub(super) fn note_edit(&self) {
        self.edits.fetch_add(1, Relaxed);
    }

    pub fn get<E: Editor>(&self) -> &Handle<E> {
        let found = self.all.iter().find_map(|domain| (&**domain as &dyn Any).downcast_ref());
        found.unwrap_or_else(|| panic!("{} is not in the table of domains", E::NAME))
    }

    pub fn follow_the_supervisor(&self) {
        self.all.iter().for_each(|domain| domain.follow_the_supervisor());
    }

    /// Runs the transforms of an instance that is not in force yet, so that it crashes or reports defects now.
    pub async fn try_out(&self, hub: &Hub, instance: &Instance) {
        for domain in self.all.iter().filter(|domain| instance.is_at(Site::Domain(domain.name()))) {
            domain.preview_differs(hub).await;
        }
    }

    /// Flushes them all, and gives the first failure.
    pub async fn flush(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for domain in &self.all {
            outcome = outcome.and(domain.flush().await);
        }
        outcome
    }

    pub fn clear(&self) {
        self.all.iter().for_each(|domain| domain.clear());
    }

    fn upstream(&self, names: &'static [&'static str]) -> impl Iterator<Item = &dyn AnyDomain> {
        self.all.iter().map(|domain| &**domain).filter(move |domain| names.contains(&domain.name()))
    }

    pub(super) fn downstream(&self, name: &'static str) -> impl Iterator<Item = &dyn AnyDomain> {
        self.all.iter().map(|domain| &**domain).filter(move |domain| domain.upstream().contains(&name))
    }
}

/// Waits until a change is published, in its domain and in those that read it.
///
/// A plugin that is starting or stopping does not wait: its supervisor publishes all its changes in one replay.
pub(super) async fn settle(ctx: &Context, domain: &dyn AnyDomain) -> Result<(), Error> {
    if !ctx.instance.has_reached(Phase::Active) || ctx.instance.has_reached(Phase::Stopping) {
        return Ok(());
    }
    let published = async {
        domain.settle().await?;
        for downstream in ctx.hub.domains.downstream(domain.name()) {
            downstream.settle().await?;
        }
        Ok(())
    };
    let limit = ctx.settings().deadline().max(crate::plugin::DEADLINE);
    let late =
        |_| ErrorKind::Unavailable.because(format!("the {} domain was not replayed within {limit:?}", domain.name()));
    tokio::time::timeout(limit, published).await.map_err(late)?
}

async fn until_valid(ctx: &Context, domain: &dyn AnyDomain) -> Result<(), Error> {
    // The change may be waiting for this very plugin to stop, so it gets the snapshot that it has worked with so far.
    if ctx.instance.has_reached(Phase::Stopping) {
        return Ok(());
    }
    if let Ok(outcome) = tokio::time::timeout(ctx.settings().supervision.patience, domain.until_valid()).await {
        return outcome;
    }
    let site = Site::Domain(domain.name());
    Err(match Hold::gravest(ctx.hub.in_force.load().holds_at(site)) {
        Some(hold) => hold.refusal(site),
        None => ErrorKind::Unavailable.because(format!("{site} has not been replayed since its plugins changed")),
    })
}

/// One domain, as one plugin sees it. Accessors such as [`Context::agent`] give these.
pub struct Domain<'a, E: Editor> {
    pub(crate) ctx: &'a Context,
    handle: &'a Handle<E>,
}

impl Context {
    /// The domain that has this editor.
    pub fn domain<E: Editor>(&self) -> Domain<'_, E> {
        Domain { ctx: self, handle: self.hub.domains.get() }
    }
}

impl<E: Editor> Domain<'_, E> {
    /// Adds a transform, which is run on every replay from now on. If it fails or panics, the plugin has crashed.
    ///
    /// This returns once a snapshot with the transform is out, except in setup, whose transforms are published
    /// together when it ends. Cancelling does not take the transform back. A hook may call this.
    pub async fn transform(
        &self,
        transform: impl Fn(&mut E) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Registration, Error> {
        self.add(Code::Local(Box::new(transform))).await
    }

    /// Replays the transforms, because something that they read has changed. Reloads that queue up share one replay.
    ///
    /// Cancelling does not stop the replay. A hook may call this.
    pub async fn reload(&self) -> Result<(), Error> {
        super::NamedDomain(self.handle).reload(self.ctx).await
    }

    /// The current snapshot, which never changes. A plugin's setup sees its own transforms in it.
    ///
    /// This waits only after the required plugins of the domain have changed, until it has been replayed for them. If
    /// that cannot be done, because one of them has failed, it is an error.
    pub async fn snapshot(&self) -> Result<Arc<E::Snapshot>, Error> {
        let hub = &self.ctx.hub;
        if !self.ctx.instance.has_reached(Phase::Active) {
            return self.ctx.waiting_on(&format!("the {} domain", E::NAME), self.handle.preview(hub)).await;
        }
        if !self.handle.is_valid(hub) || !hub.domains.upstream(E::UPSTREAM).all(|domain| domain.is_valid(hub)) {
            for domain in hub.domains.upstream(E::UPSTREAM).chain([self.handle as &dyn AnyDomain]) {
                Box::pin(until_valid(self.ctx, domain)).await?;
            }
        }
        Ok(self.handle.published())
    }

    /// Waits until every change so far is published, which includes the return of a plugin that is restarting.
    pub(crate) async fn settle(&self) -> Result<(), Error> {
        settle(self.ctx, self.handle).await
    }

    /// Fails if a required plugin other than this one has failed here. A setup's preview would lack its transforms.
    pub(crate) fn check_none_failed(&self) -> Result<(), Error> {
        let (in_force, site) = (self.ctx.hub.in_force.load(), Site::Domain(E::NAME));
        match in_force.holds_at(site).find(|hold| hold.failure.is_some() && *hold.plugin != *self.ctx.id()) {
            Some(hold) => Err(hold.refusal(site)),
            None => Ok(()),
        }
    }

    /// The last snapshot that was published.
    pub fn published(&self) -> Arc<E::Snapshot> {
        self.handle.published()
    }

    /// Signals each new snapshot. Side effects, such as connecting to a server, follow this.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.handle.published.changes.subscribe()
    }

    fn add(&self, code: Code<E>) -> impl Future<Output = Result<Registration, Error>> + use<E> {
        let (ctx, actor) = (self.ctx.clone(), self.handle.actor.clone());
        let serial = ctx.instance.place(Site::Domain(E::NAME)).map(|mut place| {
            place.late |= ctx.guest.is_some();
            let serial = place.serial;
            actor.do_send(Request::Add(Arc::new(Transform { place, code })));
            serial
        });
        async move {
            let serial = serial?;
            if let Err(error) = settle(&ctx, ctx.hub.domains.get::<E>()).await {
                // The plugin is told that it is not in force. One that has crashed is withdrawn with its holds.
                if ctx.instance.crash_cause().is_none() {
                    actor.do_send(Request::Remove(serial));
                }
                return Err(error);
            }
            Ok(Registration::new(move || {
                actor.do_send(Request::Remove(serial));
                let ctx = ctx.clone();
                async move { settle(&ctx, ctx.hub.domains.get::<E>()).await }
            }))
        }
    }
}
