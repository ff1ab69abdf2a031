//! The routes behind the plugin context, made from the core's table of operations.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hookyard::domains::tool::coerce;
use hookyard::operation::Operation;
use hookyard::wire::Payload;
use hookyard::{Error, Object, Runtime};
use serde_json::Value;

use crate::directory;
use crate::endpoint::Endpoint;
use crate::reply::{self, Body, Path, Refusal};
use crate::tags::Tagged;

pub(crate) fn endpoints(runtime: &Runtime) -> impl Iterator<Item = Endpoint> {
    runtime.operations().all().cloned().filter_map(|operation| {
        let (name, wrap) = (operation.name, operation.wrap);
        let (route, schema) = (operation.route?, Arc::new(OnceLock::new()));
        let handler = async move |State(runtime): State<Runtime>,
                                  path: Result<Path<HashMap<String, String>>, Refusal>,
                                  RawQuery(query): RawQuery,
                                  body: Result<Body, Refusal>| {
            let schema = schema.get_or_init(|| (route.input)(&mut schemars::SchemaGenerator::default()).to_value());
            let (Path(path), Body(body)) = (path.map_err(|refusal| refusal.0)?, body.map_err(|refusal| refusal.0)?);
            let input = merge_input(schema, &query.unwrap_or_default(), body, path)?;
            let identifiers = Tagged::identifiers(&input);
            serve(&runtime, &operation, input).await.map_err(|error| Tagged::of(name, &identifiers, error))
        };
        let endpoint = Endpoint::new(name, route.method, route.path, handler);
        Some(endpoint.takes(route.input).gives(route.output, wrap))
    })
}

/// An operation's input is the query, the body and the path's parameters in one object.
fn merge_input(schema: &Value, query: &str, body: Payload, path: HashMap<String, String>) -> Result<Value, Error> {
    let mut input = Value::Object(Object::new());
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let is_list = schema["properties"][&*name].get("items").is_some();
        match &mut input[&*name] {
            Value::Array(values) => values.push(value.into()),
            first if is_list => *first = vec![value].into(),
            only => *only = value.into(),
        }
    }
    coerce(schema, &mut input);
    let body: Option<Object> = body.decode().map_err(|error| error.within("malformed body"))?;
    // OpenCode's Effect client sends null for what was left out. Only a field of any type can mean it.
    let is_free_form = |field: &Value| field.get("type").or(field.get("$ref")).is_none();
    for (name, value) in body.unwrap_or_default() {
        if !value.is_null() || schema["properties"].get(&name).is_some_and(is_free_form) {
            input[name] = value;
        }
    }
    for (name, value) in path {
        input[name] = value.into();
    }
    Ok(input)
}

async fn serve(runtime: &Runtime, operation: &Operation, input: Value) -> Result<Response, Error> {
    directory::check(input["location"]["directory"].as_str().unwrap_or_default(), &runtime.location().directory)?;
    let payload = Payload::plain(&input)?;
    // The operation parses the input again, and one parsed copy of a large input is enough.
    drop(input);
    runtime.admission().await?;
    let answer = operation.serve(runtime, payload).await?;
    Ok(if answer.json.is_empty() { StatusCode::NO_CONTENT.into_response() } else { reply::json(answer.json) })
}
