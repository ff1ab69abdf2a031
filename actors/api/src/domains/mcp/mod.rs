//! MCP servers: which there should be, and how each is doing. A built-in plugin does the connecting.

mod config;

use dashmap::DashMap;
use derive_more::{Deref, DerefMut};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use config::{ServerConfig, Timeouts, Transport};

use crate::Context;
use crate::Operation;
use crate::domain::{Domain, Draft, Editor, Entries, Entry, Replay, Table};
use hookyard_kernel::Error;
use hookyard_kernel::operation::{NoInput, Wrap};

/// A server as transforms see it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// Cannot be changed. Its tools are in the namespace of this name.
    pub name: String,
    /// How to reach it.
    pub config: ServerConfig,
}

impl Entry for Server {
    const KIND: &'static str = "MCP server";

    fn key(&self) -> String {
        self.name.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.name.clone_from(&before.name);
    }

    fn admit(&mut self, _: &str) -> Result<(), String> {
        if self.name.is_empty() { Err("name: it is empty".into()) } else { self.config.check() }
    }
}

/// The servers, by name. An update of a missing one is ignored.
#[derive(Deref, DerefMut)]
pub struct McpEditor(Table<Server>);

impl McpEditor {
    /// Adds a server, or replaces the one of that name.
    pub fn set(&mut self, name: &str, config: ServerConfig) {
        self.0.add(Server { name: name.into(), config });
    }
}

impl Editor for McpEditor {
    const NAME: &'static str = "mcp";

    /// In the order of their names.
    type Snapshot = Entries<Server>;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self(Table::new(replay)))
    }

    fn commit(self) -> Entries<Server> {
        let mut servers = self.0.into_entries();
        servers.sort_keys();
        servers
    }

    fn draft(&mut self, _: &[String]) -> Option<&mut dyn Draft> {
        Some(&mut self.0)
    }
}

/// How a server is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum McpStatus {
    /// It is being connected for the first time.
    Pending,
    /// Its tools are there.
    Connected,
    /// Its configuration turns it off.
    Disabled,
    /// It did not start, or has died or stopped answering. It is tried again.
    Failed {
        /// The cause.
        error: String,
    },
    /// It refused the credentials in its headers, or wants some.
    NeedsAuth {
        /// The cause.
        error: String,
    },
}

/// A server as readers see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct McpServer {
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub status: McpStatus,
}

const STATUS_CHANGED: &str = "mcp.status.changed";

#[derive(Default)]
pub(crate) struct Reports(DashMap<String, McpStatus>);

impl Context {
    /// The MCP servers.
    pub fn mcp(&self) -> Domain<'_, McpEditor> {
        self.domain()
    }
}

impl Domain<'_, McpEditor> {
    /// Every server, by name.
    pub async fn list(&self) -> Result<Vec<McpServer>, Error> {
        let servers = self.snapshot().await?;
        let reports = &self.ctx.state.mcp_reports;
        let status = |server: &Server| {
            if !server.config.is_enabled() {
                return McpStatus::Disabled;
            }
            match reports.0.get(&server.name) {
                Some(report) => report.clone(),
                None => McpStatus::Pending,
            }
        };
        Ok(servers.values().map(|server| McpServer { name: server.name.clone(), status: status(server) }).collect())
    }

    /// Waits until no server is pending. Each server's start-up timeout limits the wait. Setup must not wait for this.
    pub async fn settled(&self) -> Result<Vec<McpServer>, Error> {
        let reports = self.ctx.host().event().subscribe_to([STATUS_CHANGED]);
        let mut changes = self.changes();
        loop {
            let servers = self.list().await?;
            if servers.iter().all(|server| server.status != McpStatus::Pending) {
                return Ok(servers);
            }
            tokio::select! {
                _ = reports.next() => {}
                changed = changes.changed() => changed.map_err(hookyard_kernel::error::closed)?,
            }
        }
    }

    /// Records a server's status. The plugin that connects servers calls this, with `None` once it has dropped one.
    pub fn report(&self, name: &str, status: Option<McpStatus>) {
        let reports = &self.ctx.state.mcp_reports;
        let before = match status.clone() {
            Some(status) => reports.0.insert(name.into(), status),
            None => reports.0.remove(name).map(|(_, before)| before),
        };
        if before != status {
            self.ctx.event().publish(STATUS_CHANGED, || serde_json::json!({ "server": name }));
        }
    }
}

pub(super) fn operations() -> Vec<Operation> {
    vec![Operation::routed("mcp.list", "GET /api/mcp", Wrap::Located, async |ctx, _: NoInput| ctx.mcp().list().await)]
}
