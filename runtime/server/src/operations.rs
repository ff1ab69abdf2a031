//! The routes behind the plugin context, made from the core's table of operations.

use std::sync::{Arc, OnceLock};

use axum::extract::{Query, RawPathParams, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};
use hookyard::domains::tool::coerce;
use hookyard::operation::Operation;
use hookyard::wire::Payload;
use hookyard::{Error, ErrorKind, Object, Runtime};
use serde_json::{Value, json};

use crate::reply::{self, Body, status_of};

pub(crate) fn routes() -> Router<Runtime> {
    let routed = Operation::all().filter_map(|operation| Some((operation, operation.route.as_ref()?)));
    routed.fold(Router::new(), |router, (operation, route)| {
        let method = route.method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        let schema = Arc::new(OnceLock::new());
        let handler = async move |State(runtime): State<Runtime>,
                                  path: RawPathParams,
                                  Query(query): Query<Object>,
                                  Body(body): Body| {
            let schema = schema.get_or_init(|| (route.input)(&mut schemars::SchemaGenerator::default()).to_value());
            let input = gather(schema, &path, query, &body);
            serve(&runtime, operation, input).await.unwrap_or_else(refuse)
        };
        router.route(route.path, on(method.unwrap_or(MethodFilter::POST), handler))
    })
}

/// An operation's input is the query, the body and the path's parameters in one object.
fn gather(schema: &Value, path: &RawPathParams, query: Object, body: &Payload) -> Result<Value, Error> {
    let mut input = Value::Object(query);
    coerce(schema, &mut input);
    let body: Option<Object> = body.decode()?;
    for (name, value) in body.into_iter().flatten().chain(path.iter().map(|(name, value)| (name.into(), value.into())))
    {
        input[name] = value;
    }
    Ok(input)
}

async fn serve(runtime: &Runtime, operation: &Operation, input: Result<Value, Error>) -> Result<Response, Error> {
    let (input, served) = (input?, &runtime.location().directory);
    let asked = input["location[directory]"].as_str().or(input["location"]["directory"].as_str());
    if asked.is_some_and(|asked| std::fs::canonicalize(asked).ok().as_ref() != Some(served)) {
        return Err(ErrorKind::Invalid.because(format!("this server serves only {}", served.display())));
    }
    runtime.admission().await?;
    let answer = operation.serve(hookyard::Context::clone(runtime), Payload::plain(&input)?).await?;
    Ok(if answer.json.is_empty() { StatusCode::NO_CONTENT.into_response() } else { reply::json(answer.json) })
}

/// OpenCode's clients read `_tag` and `message`.
fn refuse(error: Error) -> Response {
    let tag = match error.kind() {
        ErrorKind::Invalid | ErrorKind::TooLarge => "InvalidRequestError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Rejected => "ForbiddenError",
        ErrorKind::Unavailable | ErrorKind::Overloaded => "ServiceUnavailableError",
        ErrorKind::Errored | ErrorKind::Late | ErrorKind::Crashed => "UnknownError",
    };
    (status_of(error.kind()), Json(json!({ "error": error, "_tag": tag, "message": error.to_string() })))
        .into_response()
}
