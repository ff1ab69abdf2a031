//! A kernel with OpenCode's API and the sessions on it.

use std::sync::Arc;

use derive_more::Deref;
use hookyard_api::storage::Store;
use hookyard_api::{Api, Location, replica};
use hookyard_kernel::{Error, Kernel, Registry};

use crate::context::{State, operations, wrapper};
use crate::plugin::Spec;
use crate::{Context, session};

/// All of a runtime but its config and its built-in plugins. It derefs to its [`Kernel`] for the other controls.
#[derive(Deref)]
pub struct Core {
    #[deref]
    kernel: Kernel,
    context: Context,
}

impl Core {
    /// Opens a kernel that has OpenCode's hooks, domains and operations. Shutting it down also closes the store.
    pub async fn open(location: Location, store: Store) -> Result<Self, Error> {
        Self::open_with(location, store, Registry::default()).await
    }

    /// Like [`Core::open`], with the embedder's own hooks, domains and operations too.
    pub async fn open_with(location: Location, store: Store, own: Registry) -> Result<Self, Error> {
        let api = Api::new(location, store.clone(), session::StoredRules(store));
        let wrap = wrapper(api.clone(), Arc::<State>::default());
        let operations = operations().into_iter().map(|operation| operation.adapt(wrap.clone()));
        let kernel = Kernel::open(api.registry().operations(operations).merge(own)).await?;

        let context = wrap(kernel.context().clone());
        replica::join(&context, session::ReplicaHandler(context.clone()));
        let running = context.state.clone();
        kernel.before_plugins_stop(async move { running.sessions.drain().await });
        let stopping = context.state.clone();
        kernel.after_plugins_stop(async move {
            api.close().await;
            stopping.sessions.close();
        });
        Ok(Self { kernel, context })
    }

    /// The embedder's own context, through which it sends events and reads the domains.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// See [`Kernel::apply`].
    pub async fn apply(&self, plugins: Vec<Spec>) -> Result<(), Error> {
        self.kernel.apply(plugins.into_iter().map(|spec| self.context.bind(spec)).collect()).await
    }
}
