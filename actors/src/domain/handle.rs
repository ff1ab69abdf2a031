//! Reading a domain and sending its actor requests.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use actix::{Actor, Addr};
use arc_swap::ArcSwap;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{oneshot, watch};

use super::actor::{Answer, DomainActor, Patience, Request};
use super::replay::{Code, Transform};
use super::{Editor, RemoteTransform};
use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Change, Phase};
use crate::{Context, Error, ErrorKind, Registration, Result};

/// What readers see of a domain without entering its mailbox.
pub(super) struct Published<E: Editor> {
    pub snapshot: ArcSwap<E::Snapshot>,
    pub held: AtomicBool,
    pub replays: AtomicU64,
    changes: watch::Sender<()>,
}

impl<E: Editor> Published<E> {
    pub fn replace(&self, hub: &Hub, snapshot: Arc<E::Snapshot>) {
        let before = self.snapshot.swap(snapshot.clone());
        hub.domains.downstream(E::NAME).for_each(|domain| domain.invalidate(!hub.ready.is_cancelled()));
        self.changes.send_replace(());
        let own = E::EVENT.filter(|_| E::differs(&before, &snapshot));
        for event in E::second_event(&before, &snapshot).into_iter().chain(own) {
            hub.bus.publish(event, || serde_json::json!({}));
        }
        // Freeing a large catalog takes milliseconds, which every actor on this thread would wait out.
        hub.tokio.spawn(async move { drop(before) });
    }
}

pub(crate) struct Handle<E: Editor> {
    actor: Addr<DomainActor<E>>,
    published: Arc<Published<E>>,
}

impl<E: Editor> Handle<E> {
    pub fn start(hub: &Weak<Hub>) -> Box<dyn AnyDomain> {
        let (held, replays) = Default::default();
        let published =
            Arc::new(Published { snapshot: ArcSwap::default(), held, replays, changes: watch::Sender::new(()) });
        Box::new(Self { actor: DomainActor::<E>::new(hub.clone(), published.clone()).start(), published })
    }

    pub fn published(&self) -> Arc<E::Snapshot> {
        self.published.snapshot.load_full()
    }

    /// A snapshot with every change so far, even those that cannot be published yet.
    pub(super) async fn preview(&self, hub: &Hub) -> Answer<E> {
        let mut upstream = false;
        for domain in hub.domains.0.iter().filter(|domain| E::UPSTREAM.contains(&domain.name())) {
            upstream |= domain.flush().await.is_err() && domain.is_held();
        }
        self.request(Patience::Preview { upstream }).await
    }

    fn request(&self, patience: Patience) -> impl Future<Output = Answer<E>> + use<E> {
        let (waiter, answer) = oneshot::channel();
        self.actor.do_send(Request::Snapshot(patience, waiter));
        async { answer.await.map_err(closed)? }
    }
}

pub(crate) trait AnyDomain: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn upstream(&self) -> &'static [&'static str];
    fn replays(&self) -> u64;
    fn is_held(&self) -> bool;
    fn change(&self, change: Change);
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

    fn is_held(&self) -> bool {
        self.published.held.load(Relaxed)
    }

    fn change(&self, change: Change) {
        self.actor.do_send(Request::Change(change));
    }

    fn invalidate(&self, lazily: bool) {
        self.actor.do_send(Request::Invalidate { lazily });
    }

    fn clear(&self) {
        self.actor.do_send(Request::Clear);
    }

    fn flush(&self) -> BoxFuture<'static, Result<(), Error>> {
        self.request(Patience::Refuse).map(|answer| answer.map(drop)).boxed()
    }

    fn settle(&self) -> BoxFuture<'static, Result<(), Error>> {
        self.request(Patience::Wait).map(|answer| answer.map(drop)).boxed()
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
pub(crate) struct Domains(pub Vec<Box<dyn AnyDomain>>);

impl Domains {
    pub fn get<E: Editor>(&self) -> &Handle<E> {
        let found = self.0.iter().find_map(|domain| (&**domain as &dyn Any).downcast_ref());
        found.unwrap_or_else(|| panic!("{} is not in the table of domains", E::NAME))
    }

    pub fn change(&self, change: &Change) {
        self.0.iter().for_each(|domain| domain.change(change.clone()));
    }

    /// Flushes them all, and gives the first failure.
    pub async fn flush(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for domain in &self.0 {
            outcome = outcome.and(domain.flush().await);
        }
        outcome
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|domain| domain.clear());
    }

    fn downstream(&self, name: &'static str) -> impl Iterator<Item = &dyn AnyDomain> {
        self.0.iter().map(|domain| &**domain).filter(move |domain| domain.upstream().contains(&name))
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
    pub async fn snapshot(&self) -> Result<Arc<E::Snapshot>, Error> {
        if self.ctx.instance.has_reached(Phase::Active) {
            return Ok(self.handle.published());
        }
        self.ctx.waiting_on(&format!("the {} domain", E::NAME), self.handle.preview(&self.ctx.hub)).await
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
        let serial = ctx.instance.place(format!("transform {}", E::NAME)).map(|mut place| {
            place.late |= ctx.guest.is_some();
            let serial = place.serial;
            actor.do_send(Request::Add(Arc::new(Transform { place, code, restricts: AtomicBool::new(true) })));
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
