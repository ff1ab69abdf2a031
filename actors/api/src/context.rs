//! The context of OpenCode's API: the kernel's, with the state that this layer keeps.

use std::sync::Arc;

use derive_more::Deref;
use hookyard_kernel::Registry;
use hookyard_store::Store;

use crate::domains::{integration, mcp, model, vcs, worktree};
use crate::permission::SessionRules;
use crate::{Location, config, domains, hook, permission, replica, storage};

/// A plugin's access to OpenCode's API. Each part of the API adds its accessor, such as [`Context::tool`], in its own
/// file.
#[derive(Clone, Deref)]
pub struct Context {
    #[deref]
    pub(crate) kernel: hookyard_kernel::Context,
    pub(crate) state: Arc<State>,
}

/// What the API keeps for one runtime, besides the domains' snapshots.
pub(crate) struct State {
    pub location: Location,
    pub store: Store,
    pub session_rules: Box<dyn SessionRules>,
    pub config: config::State,
    pub requests: permission::Requests,
    pub integrations: integration::State,
    pub mcp_reports: mcp::Reports,
    pub model_loaders: model::Loaders,
    pub last_branch: vcs::LastBranch,
    pub worktrees: worktree::State,
    pub questions: replica::OpenQuestions,
}

/// OpenCode's API for one runtime. Unlike a [`Context`], it belongs to no plugin and exists before the kernel does.
#[derive(Clone)]
pub struct Api(Arc<State>);

impl Api {
    /// Serves this directory. Permission checks get each session's own rules from `session_rules`.
    pub fn new(location: Location, store: Store, session_rules: impl SessionRules) -> Self {
        Self(Arc::new(State {
            location,
            store,
            session_rules: Box::new(session_rules),
            config: Default::default(),
            requests: Default::default(),
            integrations: Default::default(),
            mcp_reports: Default::default(),
            model_loaders: Default::default(),
            last_branch: Default::default(),
            worktrees: Default::default(),
            questions: Default::default(),
        }))
    }

    /// Its hooks, domains and operations, to open a kernel with.
    pub fn registry(&self) -> Registry {
        let api = self.clone();
        let wrap = move |kernel| api.context(kernel);
        let adapted = operations().into_iter().map(|operation| operation.adapt(wrap.clone()));
        hook::registry().merge(domains::registry(self)).operations(adapted).directory(&self.location().directory)
    }

    /// Wraps a context of that kernel.
    pub fn context(&self, kernel: hookyard_kernel::Context) -> Context {
        Context { kernel, state: self.0.clone() }
    }

    /// Closes the store, and drops the state that holds contexts, which would keep the runtime alive.
    pub async fn close(&self) {
        self.0.store.close().await;
        self.0.config.clear();
        self.0.integrations.clear();
    }

    pub(crate) fn location(&self) -> &Location {
        &self.0.location
    }
}

/// Every operation of this layer.
pub fn operations() -> Vec<crate::Operation> {
    let groups = [
        crate::events::operations(),
        config::operations(),
        domains::operations(),
        permission::operations(),
        crate::plugins::operations(),
        storage::operations(),
    ];
    groups.into_iter().flatten().collect()
}

impl Context {
    /// The directory and project being served.
    pub fn location(&self) -> &Location {
        &self.state.location
    }

    /// The whole store, beneath [`Context::storage`]. It is for health checks and backups.
    pub fn store(&self) -> &Store {
        &self.state.store
    }

    /// The embedding program's context, for work that must outlive this plugin.
    pub fn host(&self) -> Self {
        self.api().context(self.kernel.host())
    }

    /// The API that this context belongs to.
    pub fn api(&self) -> Api {
        Api(self.state.clone())
    }
}
