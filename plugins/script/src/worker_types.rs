//! Generates `worker/types.ts` from the Rust types, and checks that the file is up to date.

use std::collections::BTreeMap;

use hookyard_api::domains::tool::{ToolCall, ToolContext};
use hookyard_api::hook::events;
use hookyard_api::permission::Rule;
use hookyard_kernel::wire::Edit;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::link::UnknownHook;
use crate::messages::{HookProgress, ImportRequest, Imported};

const HEADER: &str = "\
// The types of what crosses between the host and a worker. They are generated from the Rust types, so do not edit them.
// To bring them up to date: UPDATE_WORKER_TYPES=1 cargo test --workspace --lib worker_types
";

/// The JSON Schema of each type that the worker names, and of each type inside those.
fn schemas() -> BTreeMap<String, Value> {
    let mut sent = SchemaSettings::default().for_serialize().into_generator();
    sent.subschema_for::<(ImportRequest<'_>, ToolContext, Rule, hookyard_kernel::Error)>();
    sent.subschema_for::<(ToolCall, events::ToolOutcome, events::ShellCommand, events::Evaluation)>();
    sent.subschema_for::<(events::PromptEvent, events::Conversation, events::AnswerText, events::Failure)>();
    sent.subschema_for::<(events::ModelCall, events::ModelRequest, events::HttpRequest, events::HttpResponse)>();
    let mut received = SchemaSettings::default().for_deserialize().into_generator();
    received.subschema_for::<(Imported, HookProgress, UnknownHook, Edit)>();
    received.take_definitions(true).into_iter().chain(sent.take_definitions(true)).collect()
}

fn generate() -> String {
    let mut file = HEADER.to_owned();
    for (name, schema) in schemas() {
        let (comment, name, definition) = (comment(&schema, ""), type_name(&name), type_of(&schema, ""));
        file += &format!("\n{comment}// prettier-ignore\nexport type {name} = {definition}\n");
    }
    file
}

/// `Error` would hide JavaScript's own class.
fn type_name(name: &str) -> &str {
    if name == "Error" { "WireError" } else { name }
}

/// The first paragraph of the schema's description, as a comment.
fn comment(schema: &Value, indent: &str) -> String {
    let Some(description) = schema["description"].as_str() else { return String::new() };
    let summary = description.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    format!("{indent}/** {summary} */\n")
}

fn type_of(schema: &Value, indent: &str) -> String {
    let union = |types: Vec<String>| types.join(" | ");
    if let Some(reference) = schema["$ref"].as_str() {
        return type_name(reference.trim_start_matches("#/$defs/")).to_owned();
    }
    if let Some(constant) = schema.get("const") {
        return constant.to_string();
    }
    if let Some(constants) = schema["enum"].as_array() {
        return union(constants.iter().map(Value::to_string).collect());
    }
    if let Some(variants) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return union(variants.iter().map(|variant| type_of(variant, indent)).collect());
    }
    match &schema["type"] {
        Value::String(kind) => type_of_kind(kind, schema, indent),
        Value::Array(kinds) => {
            union(kinds.iter().filter_map(Value::as_str).map(|kind| type_of_kind(kind, schema, indent)).collect())
        }
        _ => "unknown".to_owned(),
    }
}

fn type_of_kind(kind: &str, schema: &Value, indent: &str) -> String {
    match kind {
        "integer" => "number".to_owned(),
        "array" => format!("Array<{}>", type_of(&schema["items"], indent)),
        "object" => object_type(schema, indent),
        same_in_typescript => same_in_typescript.to_owned(),
    }
}

fn object_type(schema: &Value, indent: &str) -> String {
    let Some(properties) = schema["properties"].as_object() else {
        return format!("Record<string, {}>", type_of(&schema["additionalProperties"], indent));
    };
    let inner = format!("{indent}  ");
    let mut text = "{\n".to_owned();
    for (name, property) in properties {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name));
        let (comment, field_type) = (comment(property, &inner), type_of(property, &inner));
        if is_required {
            text += &format!("{comment}{inner}{name}: {field_type}\n");
        } else {
            // Where the host has `None` in an optional field, it leaves the field out.
            text += &format!("{comment}{inner}{name}?: {}\n", field_type.trim_end_matches(" | null"));
        }
    }
    text + indent + "}"
}

#[test]
fn the_workers_types_are_up_to_date() -> std::io::Result<()> {
    let (path, generated) = (concat!(env!("CARGO_MANIFEST_DIR"), "/worker/types.ts"), generate());
    if std::env::var_os("UPDATE_WORKER_TYPES").is_some() {
        std::fs::write(path, &generated)?;
    }
    assert!(std::fs::read_to_string(path)? == generated, "{path} is out of date; its first lines say how to mend that");
    Ok(())
}
