//! The context that plugins are given: that of OpenCode's API, with the sessions and their terminals.

use std::sync::Arc;

use derive_more::Deref;
use hookyard_api::Api;
use hookyard_kernel::operation::Route;
use indexmap::IndexMap;

use crate::plugin::Spec;
use crate::{Operation, session, terminal};

/// A plugin's access to the runtime. Whatever is registered through it ends when this run of the plugin does.
///
/// It is cheap to clone, and may be used from setup, a hook, a tool, a task or a finalizer. It derefs to the
/// [API's context](hookyard_api::Context), and that to the [kernel's](hookyard_kernel::Context), so it has their
/// methods too.
#[derive(Clone, Deref)]
pub struct Context {
    #[deref]
    api: hookyard_api::Context,
    pub(crate) state: Arc<State>,
}

/// What this layer keeps for one runtime.
#[derive(Default)]
pub(crate) struct State {
    pub sessions: session::ActorRegistry,
    pub terminals: terminal::OpenTerminals,
}

/// Gives the function that turns a context of the kernel into the one that plugins get.
pub(crate) fn wrapper(api: Api, state: Arc<State>) -> impl Fn(hookyard_kernel::Context) -> Context + Clone {
    move |kernel| Context { api: api.context(kernel), state: state.clone() }
}

/// The name of each operation of the API and the sessions, with its route if it has one. This needs no runtime.
pub fn built_in_operations() -> IndexMap<&'static str, Option<Route>> {
    let of_api = hookyard_api::operations().into_iter().map(|operation| (operation.name, operation.route));
    of_api.chain(operations().into_iter().map(|operation| (operation.name, operation.route))).collect()
}

/// Every operation of this layer.
pub(crate) fn operations() -> Vec<Operation> {
    session::operations().into_iter().chain(terminal::operations()).collect()
}

impl Context {
    /// The embedding program's context, for work that must outlive this plugin.
    pub fn host(&self) -> Self {
        Self { api: self.api.host(), state: self.state.clone() }
    }

    /// Converts a plugin to the form that the kernel runs. It will be given a [`Context`] of this runtime.
    pub fn bind(&self, spec: Spec) -> hookyard_kernel::plugin::Spec {
        spec.adapt(wrapper(self.api.api(), self.state.clone()))
    }
}
