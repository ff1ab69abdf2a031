//! The config's MCP servers.

use hookyard_api::domains::mcp::{ServerConfig, Timeouts};
use hookyard_kernel::Object;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::config::{ConfigError, Document};

/// v2 has `mcp.servers.NAME` and `mcp.timeout`. v1 has `mcp.NAME`, with `enabled` and one number as its `timeout`.
pub(super) fn servers(documents: &[Document]) -> Result<IndexMap<String, ServerConfig>, ConfigError> {
    let (mut servers, mut defaults) = (IndexMap::<String, ServerConfig>::new(), Timeouts::default());
    for document in documents {
        let mut listed = Vec::new();
        for (key, value) in document.get::<IndexMap<String, Object>>("mcp")?.unwrap_or_default() {
            let is_server = value.get("type").is_some_and(Value::is_string);
            match key.as_str() {
                "servers" if !is_server => {
                    listed.extend(value.into_iter().map(|(name, one)| (Some("servers"), name, one)))
                }
                "timeout" if !is_server => {
                    defaults = decode::<Timeouts>(document, &["mcp", "timeout"], value.into())?.or(defaults)
                }
                _ => listed.push((None, key, value.into())),
            }
        }
        for (group, name, mut value) in listed {
            let place: Vec<_> = ["mcp"].into_iter().chain(group).chain([name.as_str()]).collect();
            if let Some(fields) = value.as_object_mut() {
                if let Some(enabled) = fields.shift_remove("enabled") {
                    let enabled: bool = decode(document, &[&place[..], &["enabled"]].concat(), enabled)?;
                    // On its own, it switches a server that another file defines.
                    if fields.is_empty() {
                        servers.entry(name).and_modify(|server| server.disabled = Some(!enabled));
                        continue;
                    }
                    fields.entry("disabled").or_insert((!enabled).into());
                }
                if let Some(limit) = fields.get_mut("timeout").filter(|limit| limit.is_number()) {
                    *limit = json!({ "startup": limit, "catalog": limit, "execution": limit });
                }
            }
            let server: ServerConfig = decode(document, &place, value)?;
            server.check().map_err(|why| document.error(&place, why))?;
            servers.insert(name, server);
        }
    }
    servers.values_mut().for_each(|server| server.timeout = server.timeout.or(defaults));
    Ok(servers)
}

fn decode<T: serde::de::DeserializeOwned>(document: &Document, place: &[&str], value: Value) -> Result<T, ConfigError> {
    serde_path_to_error::deserialize(value).map_err(|why| document.error(place, why.to_string()))
}
