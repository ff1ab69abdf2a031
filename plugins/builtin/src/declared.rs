//! What the config declares for MCP servers, references and web search. Each plugin's options are what it adds.

use hookyard_api::domains::mcp::ServerConfig;
use hookyard_api::domains::reference::ReferenceSource;
use hookyard_api::domains::websearch::Selection;
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use indexmap::IndexMap;

/// Adds MCP servers. Its options are their configurations, by name.
pub async fn mcp_servers(ctx: Context) -> Result<()> {
    let servers: IndexMap<String, ServerConfig> = ctx.options()?;
    ctx.mcp()
        .transform(move |editor| {
            for (name, config) in servers.iter() {
                editor.set(name, config.clone());
            }
            Ok(())
        })
        .await?;
    Ok(())
}

/// Adds references. Its options are their sources, by name.
pub async fn references(ctx: Context) -> Result<()> {
    let sources: IndexMap<String, ReferenceSource> = ctx.options()?;
    ctx.reference()
        .transform(move |editor| {
            for (name, source) in sources.iter() {
                editor.add(name, source.clone());
            }
            Ok(())
        })
        .await?;
    Ok(())
}

#[derive(serde::Deserialize)]
struct Search {
    provider: Selection,
}

/// Selects the default for web search. Its option `provider` is an id, or `false`.
pub async fn websearch(ctx: Context) -> Result<()> {
    let Search { provider } = ctx.options()?;
    ctx.websearch()
        .transform(move |editor| {
            editor.default.set(provider.clone());
            Ok(())
        })
        .await?;
    Ok(())
}
