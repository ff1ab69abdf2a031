//! Reading a domain, and adding transforms to it.

use std::sync::Arc;

use tokio::sync::watch;

use super::actor::Request;
use super::replay::{Code, Transform};
use super::{AnyDomain, Editor, Handle};
use crate::plugin::{Hold, Phase, Site};
use crate::{Context, Error, ErrorKind, Registration, Result};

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

/// Waits until the domain's snapshot is not outdated, for as long as the plugin's settings allow.
async fn until_valid(ctx: &Context, domain: &dyn AnyDomain) -> Result<(), Error> {
    // The next snapshot may be waiting for this very plugin to stop. To avoid a deadlock, it gets the old snapshot.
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

/// One domain, as one plugin sees it, from [`Context::domain`].
///
/// If its editor has not been registered, it is empty and every method that can fail says so.
pub struct Domain<'a, E: Editor> {
    ctx: &'a Context,
    handle: Result<&'a Handle<E>, Error>,
}

impl Context {
    /// The domain that has this editor.
    pub fn domain<E: Editor>(&self) -> Domain<'_, E> {
        Domain { ctx: self, handle: self.hub.domains.get() }
    }
}

impl<E: Editor> Domain<'_, E> {
    fn handle(&self) -> Result<&Handle<E>, Error> {
        self.handle.clone()
    }

    /// Adds a transform, which is run on every replay from now on. If it fails or panics, the plugin has crashed.
    ///
    /// This returns once a snapshot with the transform is published, except in setup, whose transforms are published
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
        super::NamedDomain(self.handle()?).reload(self.ctx).await
    }

    /// Like [`Domain::reload`], without waiting. Before the plugins have started, the replay waits for a reader.
    pub fn invalidate(&self) {
        if let Ok(handle) = self.handle() {
            handle.invalidate(!self.ctx.is_ready());
        }
    }

    /// Publishes every change so far. This does not wait for a plugin that is restarting, but reports it.
    pub async fn flush(&self) -> Result<(), Error> {
        self.handle()?.flush().await
    }

    /// The current snapshot, which never changes. A plugin's setup sees its own transforms in it.
    ///
    /// This waits only after the required plugins of the domain have changed, until it has been replayed for them. If
    /// that cannot be done, because one of them has failed, it is an error.
    pub async fn snapshot(&self) -> Result<Arc<E::Snapshot>, Error> {
        let hub = &self.ctx.hub;
        let handle = self.handle()?;
        if !self.ctx.instance.has_reached(Phase::Active) {
            return self.ctx.waiting_on(&format!("the {} domain", E::NAME), handle.preview(hub)).await;
        }
        if !handle.is_valid(hub) || !hub.domains.upstream(E::UPSTREAM).all(|domain| domain.is_valid(hub)) {
            for domain in hub.domains.upstream(E::UPSTREAM).chain([handle as &dyn AnyDomain]) {
                Box::pin(until_valid(self.ctx, domain)).await?;
            }
        }
        Ok(handle.published())
    }

    /// Waits until every change so far is published, which includes the return of a plugin that is restarting.
    pub async fn settle(&self) -> Result<(), Error> {
        settle(self.ctx, self.handle()?).await
    }

    /// Fails if [`Domain::snapshot`] would lack the transforms of a required plugin that has failed.
    ///
    /// That happens only to a plugin in its setup, which sees the transforms of the instances that are running.
    pub fn check_complete(&self) -> Result<(), Error> {
        if self.ctx.instance.has_reached(Phase::Active) {
            return Ok(());
        }
        let in_force = self.ctx.hub.in_force.load();
        let site = Site::Domain(E::NAME);
        match in_force.holds_at(site).find(|hold| hold.failure.is_some() && *hold.plugin != *self.ctx.id()) {
            Some(hold) => Err(hold.refusal(site)),
            None => Ok(()),
        }
    }

    /// The last snapshot that was published.
    pub fn published(&self) -> Arc<E::Snapshot> {
        self.handle().map(Handle::published).unwrap_or_default()
    }

    /// Signals each new snapshot. Side effects, such as connecting to a server, follow this.
    pub fn changes(&self) -> watch::Receiver<()> {
        match self.handle() {
            Ok(handle) => handle.published.changes.subscribe(),
            // The sender is dropped at once, so waiting on this receiver fails.
            Err(_) => watch::channel(()).1,
        }
    }

    pub(super) fn add(&self, code: Code<E>) -> impl Future<Output = Result<Registration, Error>> + use<E> {
        let ctx = self.ctx.clone();
        let added = self.handle().and_then(|handle| {
            let actor = handle.actor.clone();
            let mut place = ctx.instance.place(Site::Domain(E::NAME))?;
            if ctx.guest.is_some() {
                place.late = true;
            }
            let serial = place.serial;
            actor.do_send(Request::Add(Arc::new(Transform { place, code: Box::new(code) })));
            Ok((actor, serial))
        });
        async move {
            let (actor, serial) = added?;
            if let Err(error) = ctx.domain::<E>().settle().await {
                // The plugin gets an error, so the transform must not stay. If the plugin has crashed, its transforms
                // are left for the supervisor to withdraw, so that the domain is put on hold first.
                if ctx.instance.crash_cause().is_none() {
                    actor.do_send(Request::Remove(serial));
                }
                return Err(error);
            }
            Ok(Registration::new(move || {
                actor.do_send(Request::Remove(serial));
                let ctx = ctx.clone();
                async move { ctx.domain::<E>().settle().await }
            }))
        }
    }
}
