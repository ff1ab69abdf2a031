//! What every part of one runtime shares.

use std::any::{Any, TypeId};
use std::sync::Arc;

use actix::{Actor, Addr};
use arc_swap::ArcSwap;
use dashmap::DashMap;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::Location;
use crate::bus::Bus;
use crate::domain::Domains;
use crate::hook::{Chains, ChainsActor};
use crate::operation::Located;
use crate::plugin::{InForce, Roster};
use crate::storage::Store;

pub(crate) struct Hub {
    pub location: Location,
    pub chains: Arc<Chains>,
    pub chains_actor: Addr<ChainsActor>,
    pub domains: Domains,
    pub roster: Roster,
    /// The actor of the chains stores this, at the supervisor's request.
    pub in_force: ArcSwap<InForce>,
    pub store: Store,
    pub bus: Bus,
    /// The embedder's runtime. Plugin code runs there, never on the thread of the core's actors.
    pub tokio: Handle,
    pub system: actix::System,
    /// Set once every plugin has started.
    pub ready: CancellationToken,
    /// Set when shutdown begins.
    pub closing: CancellationToken,
    services: DashMap<TypeId, Arc<dyn Any + Send + Sync>>,
}

impl Hub {
    /// Starts the actors of the chains and the domains on the current thread.
    pub fn start(location: Location, store: Store, tokio: Handle) -> Arc<Self> {
        let chains = Arc::new(Chains::default());
        Arc::new_cyclic(|hub| Self {
            chains_actor: ChainsActor::new(hub.clone()).start(),
            chains,
            domains: crate::domains::start(hub),
            roster: Roster::default(),
            in_force: ArcSwap::default(),
            store,
            bus: Bus::new(Located { directory: location.directory.clone() }),
            location,
            tokio,
            system: actix::System::current(),
            ready: CancellationToken::new(),
            closing: CancellationToken::new(),
            services: DashMap::new(),
        })
    }

    /// The one value of type `S` in this runtime, made on first use.
    pub fn service<S: Default + Send + Sync + 'static>(&self) -> Arc<S> {
        let known = self.services.get(&TypeId::of::<S>()).map(|service| service.clone());
        let service = known.unwrap_or_else(|| {
            self.services.entry(TypeId::of::<S>()).or_insert_with(|| Arc::new(S::default())).clone()
        });
        service.downcast().unwrap_or_else(|_| unreachable!("services are keyed by their type"))
    }

    /// Drops something on a thread that may block. A plugin's destructor must not run on the thread of the actors.
    pub fn drop_elsewhere(&self, value: impl Send + 'static) {
        self.tokio.spawn_blocking(move || drop(value));
    }

    /// Lets go of what may hold a context, and so the hub itself.
    pub fn clear(&self) {
        self.services.clear();
        self.chains.all().iter().for_each(|chain| chain.clear(self));
        self.domains.clear();
    }
}
