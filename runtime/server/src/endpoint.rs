//! A route together with what describes it, so that the router and the OpenAPI document cannot disagree.

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use hookyard::Runtime;
use hookyard::operation::{NoInput, Wrap};
use schemars::{JsonSchema, Schema, SchemaGenerator};

pub(crate) type Describe = fn(&mut SchemaGenerator) -> Schema;

/// What a body holds.
#[derive(Clone, Copy)]
pub(crate) enum Content {
    Json(Describe, Wrap),
    /// Text of this media type.
    Other(&'static str),
}

pub(crate) struct Endpoint {
    pub name: &'static str,
    pub method: &'static str,
    pub path: &'static str,
    /// Describes the path's parameters together with the query of a `GET`, or with the body of another method.
    pub input: Describe,
    /// The media type of a body that is not JSON.
    pub upload: Option<&'static str>,
    pub output: Content,
    /// Whether it needs no password.
    pub is_open: bool,
    handler: MethodRouter<Runtime>,
}

impl Endpoint {
    /// A route that takes no input, and answers with any JSON.
    pub fn new<T: 'static>(
        name: &'static str,
        method: &'static str,
        path: &'static str,
        handler: impl Handler<T, Runtime>,
    ) -> Self {
        let filter = method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        let handler = on(filter.unwrap_or_else(|| unreachable!("{name} has the method {method}")), handler);
        let output = Content::Json(serde_json::Value::json_schema, Wrap::Bare);
        Self { name, method, path, input: NoInput::json_schema, upload: None, output, is_open: false, handler }
    }

    pub fn takes(self, input: Describe) -> Self {
        Self { input, ..self }
    }

    pub fn takes_text(self, media_type: &'static str) -> Self {
        Self { upload: Some(media_type), ..self }
    }

    pub fn gives(self, output: Describe, wrap: Wrap) -> Self {
        Self { output: Content::Json(output, wrap), ..self }
    }

    pub fn gives_text(self, media_type: &'static str) -> Self {
        Self { output: Content::Other(media_type), ..self }
    }

    pub fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    pub fn add_to(self, router: Router<Runtime>) -> Router<Runtime> {
        router.route(self.path, self.handler)
    }
}
