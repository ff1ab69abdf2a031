//! Sending events through hooks, and calling tools.

use axum::extract::State;
use axum::response::Response;
use hookyard::domains::tool::ToolCall;
use hookyard::wire::Payload;
use hookyard::{Object, Runtime};
use schemars::{Schema, SchemaGenerator, json_schema};

use crate::reply::{Body, Path, Refusal, data};

/// Each hook has an event of its own, so the body is only said to be an object.
pub(crate) fn describe_event(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "description": "The event, as a plugin sees it.",
        "type": "object",
        "properties": { "hook": { "type": "string" } },
        "additionalProperties": true,
    })
}

pub(crate) async fn fire(
    State(runtime): State<Runtime>,
    Path(hook): Path<String>,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let mut event = runtime.hooks().table().find(&hook)?.parse(body)?;
    event.run(&runtime).await?;
    Ok(data(&event.to_whole_json().await?))
}

pub(crate) async fn list_tools(State(runtime): State<Runtime>) -> Result<Response, Refusal> {
    runtime.admission().await?;
    Ok(data(&Payload::plain(&runtime.tool().list().await?)?))
}

/// The body has `input`, and may have the identifying fields of a call. A client that hangs up cancels the tool.
pub(crate) async fn call_tool(
    State(runtime): State<Runtime>,
    Path(id): Path<String>,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let mut fields: Object = body.decode().map_err(|error| error.within("malformed tool call"))?;
    fields.insert("tool".into(), id.into());
    let call: ToolCall = Payload::plain(&fields)?.decode().map_err(|error| error.within("malformed tool call"))?;
    runtime.admission().await?;
    Ok(data(&Payload::plain(&runtime.tool().call(call).await?)?))
}
