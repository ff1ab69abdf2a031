//! Connects the servers of the MCP domain, and puts their tools in the tool domain.

#[cfg(feature = "net")]
mod connection;
#[cfg(feature = "net")]
mod process;
#[cfg(feature = "net")]
mod servers;
#[cfg(feature = "net")]
mod tools;

use hookyard_kernel::Result;
use hookyard_sessions::Context;

/// Keeps a connection to each enabled server. None is started before every plugin has, since a plugin may remove it.
#[cfg(feature = "net")]
pub async fn plugin(ctx: Context) -> Result<()> {
    servers::Servers::start(ctx).await
}

/// Without the `net` feature there is no MCP client, and each server's status says so.
#[cfg(not(feature = "net"))]
pub async fn plugin(ctx: Context) -> Result<()> {
    let (mut changes, reporter) = (ctx.mcp().changes(), ctx.clone());
    ctx.spawn(async move {
        loop {
            for name in reporter.mcp().published().keys() {
                let error = "hookyard was built without its `net` feature".into();
                reporter.mcp().report(name, Some(hookyard_api::domains::mcp::McpStatus::Failed { error }));
            }
            changes.changed().await?;
        }
    });
    Ok(())
}
