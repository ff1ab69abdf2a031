//! Domains by name, for scripts and for metrics.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{AnyDomain, Drafts};
use crate::{Context, Error, Registration};

/// A transform that runs in another process.
pub trait RemoteTransform: Send + Sync + 'static {
    /// Runs it, passing its reads and writes to `editor`.
    fn run<'a>(&'a self, editor: &'a mut dyn Drafts) -> BoxFuture<'a, Result<(), Error>>;
}

/// A domain whose type is not known until run time.
#[derive(Clone, Copy)]
pub struct NamedDomain<'a>(pub(super) &'a dyn AnyDomain);

impl<'a> NamedDomain<'a> {
    /// Every domain.
    pub fn all(ctx: &'a Context) -> impl Iterator<Item = Self> {
        ctx.hub.domains.all.iter().map(|domain| Self(&**domain))
    }

    /// Finds a domain.
    pub fn find(ctx: &'a Context, name: &str) -> Result<Self, Error> {
        let unknown = || crate::error::unknown("domain", name, Self::all(ctx).map(Self::name));
        Self::all(ctx).find(|domain| domain.name() == name).ok_or_else(unknown)
    }

    /// Its name in the plugin context.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// How often it has been replayed.
    pub fn replays(self) -> u64 {
        self.0.replays()
    }

    /// See [`Domain::transform`](super::Domain::transform). Its position among the transforms is fixed by this call,
    /// before the future is polled.
    pub fn transform(
        self,
        ctx: &Context,
        code: Arc<dyn RemoteTransform>,
    ) -> BoxFuture<'static, Result<Registration, Error>> {
        self.0.transform(ctx, code)
    }

    /// See [`Domain::reload`](super::Domain::reload).
    pub async fn reload(self, ctx: &Context) -> Result<(), Error> {
        // This is lazy so that `settle` starts the replay. Then the caller gets the error if that replay fails.
        self.0.invalidate(true);
        super::api::settle(ctx, self.0).await
    }
}
