//! The OpenAPI document, made from the table of routes.

use axum::extract::State;
use axum::response::Response;
use hookyard::Runtime;
use hookyard::operation::{Located, Wrap};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::endpoint::{Content, Endpoint};
use crate::{reply, routes};

pub(crate) async fn serve(State(runtime): State<Runtime>) -> Response {
    reply::json(document(&runtime).to_string())
}

fn document(runtime: &Runtime) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|them| them.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    let hooks: Vec<_> = runtime.hooks().table().all().map(|hook| hook.name()).collect();
    for endpoint in routes::all(runtime) {
        paths[endpoint.path][endpoint.method.to_lowercase()] = describe(&endpoint, &hooks, &mut schemas);
    }
    let error = json!({
        "type": "object",
        "properties": { "error": schemas.subschema_for::<hookyard::Error>() },
        "required": ["error"],
    });
    let refusal = "The call did not succeed. The routes that OpenCode has also give its `_tag` and `message`.";
    json!({
        "openapi": "3.1.0",
        "info": { "title": "hookyard", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "password": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "password": { "type": "http", "scheme": "basic" } },
            "responses": { "Refusal": { "description": refusal, "content": json_content(error) } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn describe(endpoint: &Endpoint, hooks: &[&str], schemas: &mut SchemaGenerator) -> Value {
    let mut input = (endpoint.input)(schemas).to_value();
    let mut parameters = Vec::new();
    for name in endpoint.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let schema = take_field(&mut input, name).0.filter(|schema| !schema["type"].is_array());
        let mut schema = schema.unwrap_or_else(|| json!({ "type": "string" }));
        if name == "hook" {
            schema["enum"] = json!(hooks);
        }
        parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
    }
    let fields: Vec<_> = input["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
    let mut operation = json!({ "operationId": endpoint.name, "tags": [endpoint.name.split('.').next()] });
    if let Some(media_type) = endpoint.upload {
        operation["requestBody"] = json!({ "required": true, "content": text_content(media_type) });
    } else if endpoint.method == "GET" {
        for name in fields {
            let (schema, required) = take_field(&mut input, &name);
            parameters.push(json!({ "name": name, "in": "query", "required": required, "schema": schema }));
        }
    } else if !fields.is_empty() || input["additionalProperties"] == true {
        let required = input["required"].as_array().is_some_and(|names| !names.is_empty());
        operation["requestBody"] = json!({ "required": required, "content": json_content(input) });
    }
    operation["parameters"] = parameters.into();
    operation["responses"] = success(endpoint.output, schemas);
    operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Refusal" });
    if endpoint.is_open {
        operation["security"] = json!([]);
    }
    operation
}

/// Takes a field out of an object's schema, and says whether it was required.
fn take_field(object: &mut Value, name: &str) -> (Option<Value>, bool) {
    let required = object.get_mut("required").and_then(Value::as_array_mut);
    let was_required = required.is_some_and(|names| names.extract_if(.., |required| required == name).count() > 0);
    let fields = object.get_mut("properties").and_then(Value::as_object_mut);
    (fields.and_then(|fields| fields.shift_remove(name)), was_required)
}

fn success(output: Content, schemas: &mut SchemaGenerator) -> Value {
    let object =
        |fields: Value, required: &[&str]| json!({ "type": "object", "properties": fields, "required": required });
    let content = match output {
        Content::Other(media_type) => text_content(media_type),
        Content::Json(describe, wrap) => match (describe(schemas).to_value(), wrap) {
            (data, _) if data["type"] == "null" => return json!({ "204": { "description": "Done." } }),
            (data, Wrap::Bare) => json_content(data),
            (data, Wrap::Data) => json_content(object(json!({ "data": data }), &["data"])),
            (data, Wrap::Located) => {
                let fields = json!({ "location": schemas.subschema_for::<Located>(), "data": data });
                json_content(object(fields, &["location", "data"]))
            }
        },
    };
    json!({ "200": { "description": "Done.", "content": content } })
}

fn json_content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn text_content(media_type: &str) -> Value {
    json!({ media_type: { "schema": { "type": "string" } } })
}
