//! Tools: their definitions, their editor, and the one path that every call takes.

mod call;
mod context;
mod definition;
mod result;
mod schema;
pub mod v1;

use std::sync::Arc;

use derive_more::{Deref, DerefMut};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use call::{CallOptions, ToolCall};
pub use context::ToolContext;
pub use definition::{Tool, ToolOptions};
pub use result::{Content, Display, IntoToolResult, Json, ToolError, ToolResult};
pub use schema::{Schema, coerce};

use crate::Context;
use crate::Operation;
use crate::domain::{Domain, Draft, Editor, Entries, Entry, Replay, Table};
use crate::hook::Hooks;
use hookyard_kernel::operation::NoInput;
use hookyard_kernel::{Error, Registration, Result};

/// Describes a group of tools.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Namespace {
    /// Segments of letters, digits, `_` and `-`, with dots between them.
    pub name: String,
    /// What its tools are for.
    pub description: String,
}

impl Entry for Namespace {
    const KIND: &'static str = "tool namespace";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        definition::check_namespace(&self.name).map_err(|problem| format!("name: {problem}"))
    }
}

/// The tools, by effective name. An update keeps a tool's name and namespace, and a missing one is ignored.
#[derive(Deref, DerefMut)]
pub struct ToolEditor {
    #[deref]
    #[deref_mut]
    tools: Table<Tool>,
    namespaces: Table<Namespace>,
    revision: u64,
}

impl ToolEditor {
    /// Describes a namespace. Tools may also use one that is not described.
    pub fn namespace(&mut self, name: &str, description: &str) {
        self.namespaces.add(Namespace { name: name.into(), description: description.into() });
    }
}

/// The tools at one moment, with their executors. Later reloads and disposals do not change it.
#[derive(Default)]
pub struct Toolset {
    /// By effective name.
    pub tools: Entries<Tool>,
    /// By name.
    pub namespaces: Entries<Namespace>,
    /// Changes whenever the set of required plugins that have tool transforms changes.
    pub revision: u64,
}

impl Editor for ToolEditor {
    const NAME: &'static str = "tool";

    type Snapshot = Toolset;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self { tools: Table::new(replay), namespaces: Table::new(replay), revision: replay.revision() })
    }

    fn commit(self) -> Toolset {
        Toolset {
            tools: self.tools.into_entries(),
            namespaces: self.namespaces.into_entries(),
            revision: self.revision,
        }
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        if path.is_empty() { Some(&mut self.tools) } else { Some(&mut self.namespaces) }
    }
}

/// The tool domain and its hooks, from [`Context::tool`].
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    ctx: &'a Context,
    hooks: Hooks<'a>,
}

impl Context {
    /// The tools, and where [`ExecuteBefore`](crate::hook::ExecuteBefore) and
    /// [`ExecuteAfter`](crate::hook::ExecuteAfter) are registered.
    pub fn tool(&self) -> Tools<'_> {
        Tools { ctx: self, hooks: self.hooks() }
    }
}

impl<'a> std::ops::Deref for Tools<'a> {
    type Target = Hooks<'a>;

    fn deref(&self) -> &Hooks<'a> {
        &self.hooks
    }
}

impl<'a> Tools<'a> {
    /// Adds one tool. This is a transform that does nothing else.
    pub async fn add(self, tool: Tool) -> Result<Registration, Error> {
        self.transform(move |tools| {
            tools.add(tool.clone());
            Ok(())
        })
        .await
    }

    /// See [`Domain::transform`](hookyard_kernel::domain::Domain::transform).
    pub async fn transform(
        self,
        edit: impl Fn(&mut ToolEditor) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Registration, Error> {
        self.domain().transform(edit).await
    }

    /// See [`Domain::reload`](hookyard_kernel::domain::Domain::reload).
    pub async fn reload(self) -> Result<(), Error> {
        self.domain().reload().await
    }

    /// See [`Domain::snapshot`](hookyard_kernel::domain::Domain::snapshot).
    pub async fn snapshot(self) -> Result<Arc<Toolset>, Error> {
        self.domain().snapshot().await
    }

    /// Every tool, in the order first added.
    pub async fn list(self) -> Result<Vec<Arc<Tool>>, Error> {
        Ok(self.snapshot().await?.tools.values().cloned().collect())
    }

    pub(super) fn domain(self) -> Domain<'a, ToolEditor> {
        self.ctx.domain()
    }
}

pub(super) fn operations() -> Vec<Operation> {
    vec![Operation::local("tool.list", async |ctx, _: NoInput| ctx.tool().list().await)]
}
