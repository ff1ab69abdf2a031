//! One task for each enabled server, which connects it and connects it again.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookyard_api::domains::mcp::{McpStatus, Server};
use hookyard_api::domains::tool::Tool;
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{Connection, Failure};

/// The pause before a server is tried again doubles from the first to the last.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LAST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Servers {
    ctx: Context,
    /// The tools of each connected server.
    catalogs: Arc<Mutex<BTreeMap<String, Vec<Tool>>>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

struct Running {
    server: Arc<Server>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Servers {
    pub async fn start(ctx: Context) -> Result<()> {
        let servers = Self {
            ctx: ctx.clone(),
            catalogs: Arc::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        // One transform, placed in setup, so that the edits of later plugins are replayed over every new catalog.
        let catalogs = servers.catalogs.clone();
        ctx.tool()
            .transform(move |tools| {
                for tool in catalogs.lock().values().flatten() {
                    tools.add(tool.clone());
                }
                Ok(())
            })
            .await?;
        let Self { tasks, stopping, .. } = servers.clone();
        ctx.defer(async move {
            stopping.cancel();
            tasks.close();
            tasks.wait().await;
            Ok(())
        });
        ctx.spawn(servers.reconcile());
        Ok(())
    }

    async fn reconcile(self) -> Result<()> {
        self.ctx.ready().await;
        let (mut changes, mut running) = (self.ctx.mcp().changes(), HashMap::<String, Running>::new());
        loop {
            let wanted = self.ctx.mcp().published();
            let obsolete: Vec<_> = running.extract_if(|name, old| wanted.get(name) != Some(&old.server)).collect();
            for (_, old) in obsolete.iter() {
                old.stop.cancel();
            }
            // A server may hold a port or a lock that its successor needs.
            futures::future::try_join_all(obsolete.into_iter().map(|(_, old)| old.task)).await?;
            for server in wanted.values().filter(|server| server.config.is_enabled()) {
                running.entry(server.name.clone()).or_insert_with(|| {
                    let stop = self.stopping.child_token();
                    let task = self.tasks.spawn(self.clone().run(server.clone(), stop.clone()));
                    Running { server: server.clone(), stop, task }
                });
            }
            changes.changed().await?;
        }
    }

    async fn run(self, server: Arc<Server>, stop: CancellationToken) {
        let mut connection = None;
        self.ctx.mcp().report(&server.name, Some(McpStatus::Pending));
        stop.run_until_cancelled(self.keep(&server, &mut connection)).await;
        let close = async {
            if let Some(connection) = connection {
                connection.close().await;
            }
        };
        tokio::join!(self.publish(&server, None, Vec::new()), close);
    }

    async fn keep(&self, server: &Arc<Server>, connection: &mut Option<Connection>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let Err(failure) = self.serve(server, connection).await;
            *connection = None;
            tracing::warn!("the MCP server \"{}\" failed: {}", server.name, failure.cause);
            self.publish(server, Some(failure.into()), Vec::new()).await;
            if began.elapsed() > LAST_PAUSE {
                pause = FIRST_PAUSE;
            }
            tokio::time::sleep(pause).await;
            pause = LAST_PAUSE.min(pause * 2);
        }
    }

    async fn serve(&self, server: &Arc<Server>, slot: &mut Option<Connection>) -> Result<Infallible, Failure> {
        let connection = slot.insert(Connection::open(server, &self.ctx.location().directory).await?);
        loop {
            let tools = connection.tools().await?;
            self.publish(server, Some(McpStatus::Connected), tools).await;
            connection.tools_changed().await?;
        }
    }

    /// Updates the server's tools before its status, so that a reader who sees `connected` also finds the tools.
    async fn publish(&self, server: &Server, status: Option<McpStatus>, tools: Vec<Tool>) {
        let has_tools = !tools.is_empty();
        let had_tools = self.catalogs.lock().insert(server.name.clone(), tools).is_some_and(|old| !old.is_empty());
        if (has_tools || had_tools)
            && let Err(error) = self.ctx.tool().reload().await
        {
            // The domain is held for another plugin, and is replayed when that one is back.
            tracing::warn!("the tools of the MCP server \"{}\" are not up to date: {error}", server.name);
        }
        self.ctx.mcp().report(&server.name, status);
    }
}
