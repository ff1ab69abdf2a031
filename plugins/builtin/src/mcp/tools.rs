//! A server's tool as a tool of the host.

use std::sync::Arc;

use hookyard_api::domains::tool::{Content, Display, Tool, ToolError, ToolResult};
use hookyard_kernel::Object;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult};
use serde::Deserialize;
use serde_json::Value;

use super::connection::{ConnectedServer, describe};

pub(super) fn adapt(connected: &Arc<ConnectedServer>, theirs: rmcp::model::Tool) -> Tool {
    let plain = |one: char| if one.is_ascii_alphanumeric() || one == '-' { one } else { '_' };
    let namespace: String = connected.server.name.chars().map(plain).collect();
    let (connected, name) = (connected.clone(), theirs.name.to_string());
    let description = theirs.description.as_deref().unwrap_or_default();
    let mut tool = Tool::new(&theirs.name, description, move |input, _| call(connected.clone(), name.clone(), input));
    let schema = |schema| Value::Object(Arc::unwrap_or_clone(schema)).into();
    (tool.input, tool.output) = (schema(theirs.input_schema), theirs.output_schema.map(schema));
    tool.namespace(&namespace)
}

/// Dropping the future tells the server that the call is cancelled.
async fn call(connected: Arc<ConnectedServer>, name: String, input: Object) -> Result<ToolResult, ToolError> {
    let (config, request) = (&connected.server.config, CallToolRequestParams::new(name).with_arguments(input));
    let limit = config.timeout.execution();
    let cause = match tokio::time::timeout(limit, connected.peer.call_tool_once(request)).await {
        Ok(Ok(CallToolResponse::Complete(result))) => return convert(result),
        Ok(Err(ServiceError::McpError(error))) => return Err(ToolError::new(error.message)),
        Ok(Ok(_)) => "it asked for a kind of exchange that hookyard does not have".into(),
        Ok(Err(cause)) => describe(config, &cause.into()),
        Err(_) => format!("it did not answer within {limit:?}"),
    };
    connected.ping_wanted.notify_one();
    Err(ToolError::new(format!("the MCP server \"{}\" failed: {cause}", connected.server.name)))
}

fn convert(result: CallToolResult) -> Result<ToolResult, ToolError> {
    let parts = result.content.iter().map(|block| Ok(part(serde_json::to_value(block)?)));
    let parts: Vec<_> = parts.collect::<serde_json::Result<_>>()?;
    let content = (!parts.is_empty()).then_some(Display::Parts(parts));
    let mut converted = ToolResult { output: result.structured_content, content, ..ToolResult::default() };
    if result.is_error != Some(true) {
        return Ok(converted);
    }
    let texts = converted.parts().iter().filter_map(|part| match part {
        Content::Text { text } => Some(text.as_str()),
        Content::File { .. } => None,
    });
    let message = texts.collect::<Vec<_>>().join("\n");
    Err(ToolError::new(if message.is_empty() { "the tool failed and gave no reason" } else { &message }))
}

/// The fields that texts, images, sounds and embedded resources have between them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
}

/// A block of any other kind, such as a link, reaches the model as its JSON.
fn part(block: Value) -> Content {
    match Block::deserialize(block.get("resource").unwrap_or(&block)) {
        Ok(Block { text: Some(text), .. }) => Content::Text { text },
        Ok(Block { data: Some(data), mime_type, uri, .. }) => {
            let mime = mime_type.unwrap_or_else(|| "application/octet-stream".into());
            Content::File { uri: format!("data:{mime};base64,{data}"), mime, name: uri }
        }
        _ => Content::Text { text: block.to_string() },
    }
}
