//! JSON Schemas that plugins supply.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A JSON Schema, which is compiled on first use. A `$ref` is never fetched, from the network or from a file.
#[derive(Clone, Debug)]
pub struct Schema(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    json: Value,
    checked: OnceLock<Result<(), String>>,
    validator: OnceLock<Result<Validator, String>>,
}

impl Schema {
    /// The schema of a Rust type, in the plain form that models take best.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value().into()
    }

    /// The schema itself.
    pub fn json(&self) -> &Value {
        &self.0.json
    }

    /// Checks that it is a schema, which is much cheaper than compiling it.
    pub fn check(&self) -> Result<(), String> {
        let check = || match self.json() {
            schema @ (Value::Object(_) | Value::Bool(_)) => {
                if jsonschema::Draft::default().detect(schema) != jsonschema::Draft::Draft202012 {
                    // Older drafts are rare, so they are simply checked by compiling them.
                    return self.validator().map(drop);
                }
                jsonschema::draft202012::meta::validate(schema)
                    .map_err(|problem| format!("not a JSON Schema: {}", describe(&problem)))
            }
            _ => Err("expected a JSON Schema".into()),
        };
        self.0.checked.get_or_init(check).clone()
    }

    /// Checks a value. The error names each bad field, and does not repeat its value.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(());
        }
        Err(validator.iter_errors(value).take(5).map(|problem| describe(&problem)).collect::<Vec<_>>().join("; "))
    }

    fn validator(&self) -> Result<&Validator, String> {
        let compile = || {
            jsonschema::options().offline().build(self.json()).map_err(|why| format!("the schema is invalid: {why}"))
        };
        self.0.validator.get_or_init(compile).as_ref().map_err(String::clone)
    }
}

fn describe(problem: &jsonschema::ValidationError<'_>) -> String {
    match problem.instance_path().as_str() {
        "" => problem.masked().to_string(),
        path => format!("{}: {}", path[1..].replace('/', "."), problem.masked()),
    }
}

/// Turns strings such as `"3"` and `"true"` into what the schema asks for, where it does not allow a string.
///
/// Models often quote numbers, and a URL's query has nothing but strings.
pub fn coerce(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if let Some(schema) = schema["properties"].get(name) {
                    coerce(schema, field);
                }
            }
        }
        Value::Array(items) if schema["items"].is_object() => {
            for item in items {
                coerce(&schema["items"], item);
            }
        }
        Value::String(text) => {
            let allows = |kind: &str| {
                schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
            };
            if allows("string") {
                return;
            }
            if (allows("number") || allows("integer"))
                && let Ok(number) = text.trim().parse()
            {
                *value = Value::Number(number);
            } else if allows("boolean")
                && let Ok(truth) = text.parse()
            {
                *value = Value::Bool(truth);
            }
        }
        _ => {}
    }
}

impl From<Value> for Schema {
    fn from(json: Value) -> Self {
        Self(Arc::new(Compiled { json, checked: OnceLock::new(), validator: OnceLock::new() }))
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(out)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Value::deserialize(input).map(Self::from)
    }
}

impl JsonSchema for Schema {
    fn schema_name() -> Cow<'static, str> {
        "JsonSchema".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Value::json_schema(generator)
    }
}
