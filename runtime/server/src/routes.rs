//! The table of routes: hookyard's own, then those behind the plugin context.

use hookyard::domains::tool::{Tool, ToolResult};
use hookyard::operation::Wrap::{Bare, Data};
use hookyard::plugin::Status;
use hookyard::{Location, Object, Runtime};
use schemars::JsonSchema;

use crate::endpoint::Endpoint;
use crate::{bench, control, events, hooks, metrics, openapi, operations, storage};

pub(crate) fn all(runtime: &Runtime) -> Vec<Endpoint> {
    let own = [
        Endpoint::new("health", "GET", "/healthz", "ok\n").gives_text("text/plain").open(),
        Endpoint::new("readiness", "GET", "/readyz", control::readiness).gives_text("text/plain").open(),
        Endpoint::new("openapi", "GET", "/openapi.json", openapi::serve),
        Endpoint::new("metrics", "GET", "/metrics", metrics::scrape).gives_text("application/openmetrics-text"),
        Endpoint::new("hook.fire", "POST", "/api/hook/{hook}", hooks::fire)
            .takes(hooks::describe_event)
            .gives(Object::json_schema, Data),
        Endpoint::new("hook.bench", "POST", "/api/bench/{hook}", bench::fire).takes(hooks::describe_event),
        Endpoint::new("tool.list", "GET", "/api/tool", hooks::list_tools).gives(Vec::<Tool>::json_schema, Data),
        Endpoint::new("tool.call", "POST", "/api/tool/{tool}", hooks::call_tool)
            .takes(hookyard::domains::tool::ToolCall::json_schema)
            .gives(ToolResult::json_schema, Data),
        Endpoint::new("event.subscribe", "GET", "/api/event", events::stream)
            .takes(events::Filter::json_schema)
            .gives_text("text/event-stream"),
        Endpoint::new("location.get", "GET", "/api/location", control::location).gives(Location::json_schema, Bare),
        Endpoint::new("status", "GET", "/api/status", control::status).gives(control::Report::json_schema, Bare),
        Endpoint::new("plugin.control", "POST", "/api/plugin/{id}/{control}", control::control)
            .takes(control::ControlPath::json_schema)
            .gives(Option::<Status>::json_schema, Bare),
        Endpoint::new("storage.export", "GET", "/api/storage", storage::export).gives_text(storage::MEDIA_TYPE),
        Endpoint::new("storage.import", "POST", "/api/storage", storage::import)
            .takes_text(storage::MEDIA_TYPE)
            .gives(storage::Imported::json_schema, Bare),
    ];
    own.into_iter().chain(operations::endpoints(runtime)).collect()
}
