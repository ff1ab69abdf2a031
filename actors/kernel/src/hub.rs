//! What every part of one kernel shares.

use std::sync::Arc;

use actix::{Actor, Addr};
use arc_swap::ArcSwap;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Registry;
use crate::bus::Bus;
use crate::domain::Domains;
use crate::hook::{Chains, ChainsActor};
use crate::operation::{Located, Operations};
use crate::plugin::{InForce, Instance, Roster};

pub(crate) struct Hub {
    pub chains: Chains,
    pub chains_actor: Addr<ChainsActor>,
    pub domains: Domains,
    pub operations: Operations,
    pub roster: Roster,
    /// The actor of the chains stores this, at the supervisor's request.
    pub in_force: ArcSwap<InForce>,
    pub bus: Bus,
    /// What the embedding program registers belongs to this instance.
    pub host: Arc<Instance>,
    /// The embedder's runtime. Plugin code runs there, never on the thread of the kernel's actors.
    pub tokio: Handle,
    pub system: actix::System,
    /// Set once every plugin has started.
    pub ready: CancellationToken,
    /// Set when shutdown begins.
    pub closing: CancellationToken,
}

impl Hub {
    /// Starts the actors of the chains and the domains on the current thread.
    pub fn start(registry: Registry, tokio: Handle) -> Arc<Self> {
        Arc::new_cyclic(|hub| Self {
            chains: Chains::new(registry.hooks),
            chains_actor: ChainsActor::new(hub.clone()).start(),
            domains: Domains::new(registry.domains.iter().map(|domain| (domain.start)(hub)).collect()),
            operations: Operations::new(registry.operations),
            roster: Roster::default(),
            in_force: ArcSwap::default(),
            bus: Bus::new(Located { directory: registry.directory }),
            host: Instance::host(),
            tokio,
            system: actix::System::current(),
            ready: CancellationToken::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Drops something on a thread that may block. A plugin's destructor must not run on the thread of the actors.
    pub fn drop_elsewhere(&self, value: impl Send + 'static) {
        self.drop_boxed(Box::new(value));
    }

    fn drop_boxed(&self, value: Box<dyn Send>) {
        self.tokio.spawn_blocking(move || drop(value));
    }

    /// Lets go of what may hold a context, and so the hub itself.
    pub async fn clear(&self) {
        for chain in self.chains.all() {
            chain.clear(self);
        }
        self.domains.clear().await;
    }
}
