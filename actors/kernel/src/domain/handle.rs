//! The handle of each domain's actor, and the list of all domains.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};

use actix::Addr;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::oneshot;

use super::actor::{Answer, DomainActor, Need, Request};
use super::published::Published;
use super::replay::Code;
use super::{Editor, RemoteTransform};
use crate::error::closed;
use crate::hub::Hub;
use crate::plugin::{Instance, Site};
use crate::{Context, Error, ErrorKind, Registration, Result};

pub(crate) struct Handle<E: Editor> {
    pub(super) actor: Addr<DomainActor>,
    pub(super) published: Arc<Published<E>>,
}

impl<E: Editor> Handle<E> {
    pub fn start(hub: &Weak<Hub>, needs: Arc<E::Needs>) -> Box<dyn AnyDomain> {
        let published = Arc::new(Published::<E>::new(needs));
        Box::new(Self { actor: DomainActor::start_for(hub.clone(), published.clone()), published })
    }

    pub fn published(&self) -> Arc<E::Snapshot> {
        self.published.snapshot.load_full()
    }

    /// A snapshot with every change so far, even those that cannot be published yet.
    pub(super) async fn preview(&self, hub: &Hub) -> Result<Arc<E::Snapshot>, Error> {
        let mut upstream_differs = false;
        for domain in hub.domains.upstream(E::UPSTREAM) {
            if domain.preview_differs(hub).await {
                upstream_differs = true;
            }
        }
        self.request(Need::Preview { upstream_differs }).await
    }

    pub(super) fn request(&self, need: Need) -> impl Future<Output = Result<Arc<E::Snapshot>, Error>> + use<E> {
        request(&self.actor, need).map(|answer| answer.map(Published::<E>::typed))
    }
}

fn request(actor: &Addr<DomainActor>, need: Need) -> BoxFuture<'static, Answer> {
    let (waiter, answer) = oneshot::channel();
    actor.do_send(Request::Snapshot(need, waiter));
    async { answer.await.map_err(closed)? }.boxed()
}

fn wait_for(actor: &Addr<DomainActor>, need: Need) -> BoxFuture<'static, Result<(), Error>> {
    request(actor, need).map(|answer| answer.map(drop)).boxed()
}

pub(crate) trait AnyDomain: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn upstream(&self) -> &'static [&'static str];
    fn replays(&self) -> u64;
    /// Whether the published snapshot is known not to be outdated.
    fn is_valid(&self, hub: &Hub) -> bool;
    /// Waits until the published snapshot is not outdated. It is an error if a required plugin has failed.
    fn until_valid(&self) -> BoxFuture<'static, Result<(), Error>>;
    /// Runs the transforms of every instance, and says whether the result is not the published snapshot.
    fn preview_differs<'a>(&'a self, hub: &'a Hub) -> BoxFuture<'a, bool>;
    fn follow_the_supervisor(&self);
    fn invalidate(&self, lazily: bool);
    fn clear(&self) -> BoxFuture<'static, ()>;
    /// Publishes what has changed, or reports why that cannot be done now.
    fn flush(&self) -> BoxFuture<'static, Result<(), Error>>;
    /// Publishes what has changed. If a required plugin is restarting, this waits for it.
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
        wait_for(&self.actor, Need::Valid { waits: true })
    }

    fn preview_differs<'a>(&'a self, hub: &'a Hub) -> BoxFuture<'a, bool> {
        async move {
            match self.preview(hub).await {
                Ok(preview) => !Arc::ptr_eq(&preview, &self.published()),
                Err(_) => true,
            }
        }
        .boxed()
    }

    fn follow_the_supervisor(&self) {
        self.actor.do_send(Request::Follow);
    }

    fn invalidate(&self, lazily: bool) {
        self.actor.do_send(Request::Invalidate { lazily });
    }

    fn clear(&self) -> BoxFuture<'static, ()> {
        self.actor.send(Request::Clear).map(drop).boxed()
    }

    fn flush(&self) -> BoxFuture<'static, Result<(), Error>> {
        wait_for(&self.actor, Need::Latest { waits: false })
    }

    fn settle(&self) -> BoxFuture<'static, Result<(), Error>> {
        wait_for(&self.actor, Need::Latest { waits: true })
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
    /// Counts the changes that may alter the replay of any domain. A preview can be reused while this stays the same.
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

    pub fn get<E: Editor>(&self) -> Result<&Handle<E>, Error> {
        let found = self.all.iter().find_map(|domain| (&**domain as &dyn Any).downcast_ref());
        found.ok_or_else(|| ErrorKind::NotFound.because(format!("the {} domain has not been registered", E::NAME)))
    }

    pub fn follow_the_supervisor(&self) {
        for domain in &self.all {
            domain.follow_the_supervisor();
        }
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

    pub async fn clear(&self) {
        for domain in &self.all {
            domain.clear().await;
        }
    }

    pub(super) fn upstream(&self, names: &'static [&'static str]) -> impl Iterator<Item = &dyn AnyDomain> {
        self.all.iter().map(|domain| &**domain).filter(move |domain| names.contains(&domain.name()))
    }

    pub(super) fn downstream(&self, name: &'static str) -> impl Iterator<Item = &dyn AnyDomain> {
        self.all.iter().map(|domain| &**domain).filter(move |domain| domain.upstream().contains(&name))
    }
}
