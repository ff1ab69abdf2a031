//! JSON with comments and trailing commas, and nothing looser, with positions for errors.

use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::error::{ConfigError, Step};

/// Options travel to workers inside other JSON, which is read to a depth of 128.
const MAX_DEPTH: usize = 64;

/// Rewrites a string value, or says why it cannot.
pub(super) type Rewrite<'a> = &'a mut dyn FnMut(&str) -> Result<String, String>;

/// Parses the object in `text`. A text with no value is an empty object.
pub(super) fn parse(path: &Path, text: &str, rewrite: Rewrite) -> Result<Map<String, Value>, ConfigError> {
    let mut builder = Builder { path, text, rewrite, steps: Vec::new() };
    match tree(text) {
        Ok(None) => Ok(Map::new()),
        Ok(Some(ast::Value::Object(object))) => builder.object(&object),
        Ok(Some(other)) => Err(builder.error(other.start(), "expected an object, as in { \"plugins\": [] }")),
        Err(error) => Err(builder.error(error.range().start, format!("not valid JSON: {}", error.kind()))),
    }
}

/// Whether `text` says nothing: it has only white space and comments, or an object without fields.
pub(super) fn is_empty(text: &str) -> bool {
    match tree(text) {
        Ok(None) => true,
        Ok(Some(ast::Value::Object(object))) => object.properties.is_empty(),
        _ => false,
    }
}

/// The byte offset of the field that `steps` lead to, or of the nearest one around it.
pub(super) fn offset(text: &str, steps: &[Step]) -> usize {
    let Ok(Some(root)) = tree(text) else { return 0 };
    let mut found = (root.start(), &root);
    for step in steps {
        let inner = match (step, found.1) {
            (Step::Key(key), ast::Value::Object(object)) => object.get(key).map(|field| (field.start(), &field.value)),
            (Step::Index(index), ast::Value::Array(array)) => {
                array.elements.get(*index).map(|item| (item.start(), item))
            }
            _ => None,
        };
        let Some(inner) = inner else { break };
        found = inner;
    }
    found.0
}

fn tree(text: &str) -> Result<Option<ast::Value<'_>>, ParseError> {
    let strict = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    Ok(jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &strict)?.value)
}

struct Builder<'a> {
    path: &'a Path,
    text: &'a str,
    rewrite: Rewrite<'a>,
    steps: Vec<Step>,
}

impl Builder<'_> {
    fn object(&mut self, object: &ast::Object) -> Result<Map<String, Value>, ConfigError> {
        let mut map = Map::new();
        for field in &object.properties {
            let key = field.name.as_str();
            self.steps.push(Step::Key(key.to_owned()));
            if map.contains_key(key) {
                return Err(self.error(field.start(), "this key is repeated; keep one of the two"));
            }
            map.insert(key.to_owned(), self.value(&field.value)?);
            self.steps.pop();
        }
        Ok(map)
    }

    fn array(&mut self, array: &ast::Array) -> Result<Vec<Value>, ConfigError> {
        let items = array.elements.iter().enumerate().map(|(index, item)| {
            self.steps.push(Step::Index(index));
            let value = self.value(item);
            self.steps.pop();
            value
        });
        items.collect()
    }

    fn value(&mut self, node: &ast::Value) -> Result<Value, ConfigError> {
        let value = match node {
            _ if self.steps.len() > MAX_DEPTH => Err(format!("nested more than {MAX_DEPTH} levels deep")),
            ast::Value::Object(object) => Ok(self.object(object)?.into()),
            ast::Value::Array(array) => Ok(self.array(array)?.into()),
            ast::Value::StringLit(string) => (self.rewrite)(&string.value).map(Value::String),
            ast::Value::NumberLit(number) => {
                number.value.parse().map(Value::Number).map_err(|_| format!("{} is out of range", number.value))
            }
            ast::Value::BooleanLit(boolean) => Ok(boolean.value.into()),
            ast::Value::NullKeyword(_) => Ok(Value::Null),
        };
        value.map_err(|message| self.error(node.start(), message))
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> ConfigError {
        ConfigError::new(self.path, message).at(self.text, offset, &self.steps)
    }
}
