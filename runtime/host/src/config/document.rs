//! One parsed config file, which can still say on which line a field is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::error::{ConfigError, Step};
use super::jsonc;

/// One config file, with `{env:}` and `{file:}` substituted.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// The file, or `OPENCODE_CONFIG_CONTENT`.
    pub path: PathBuf,
    /// The folder that relative paths in it start from.
    pub folder: PathBuf,
    /// Its fields.
    pub value: Map<String, Value>,
    text: Arc<str>,
}

impl Document {
    pub(super) fn parse(path: &Path, folder: &Path, text: &str, rewrite: jsonc::Rewrite) -> Result<Self, ConfigError> {
        let value = jsonc::parse(path, text, rewrite)?;
        Ok(Self { path: path.to_owned(), folder: folder.to_owned(), value, text: text.into() })
    }

    /// The top-level field `key`, if it is there and not `null`. An error gives the line and the field.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, ConfigError> {
        self.value.get(key).map_or(Ok(None), |value| self.decode(vec![Step::Key(key.to_owned())], value))
    }

    /// Checks that these top-level fields of it can be read together as a `T`.
    pub(crate) fn check<T: DeserializeOwned>(&self, fields: Map<String, Value>) -> Result<(), ConfigError> {
        self.decode::<T>(Vec::new(), &fields.into()).map(drop)
    }

    /// An error at the field that `keys` lead to, for a rule that its type does not express.
    pub fn error(&self, keys: &[&str], message: impl Into<String>) -> ConfigError {
        self.error_at(&keys.iter().map(|key| Step::Key((*key).to_owned())).collect::<Vec<_>>(), message)
    }

    pub(super) fn error_at(&self, steps: &[Step], message: impl Into<String>) -> ConfigError {
        ConfigError::new(&self.path, message).at(&self.text, jsonc::offset(&self.text, steps), steps)
    }

    /// Reads `value`, which `steps` lead to, as a `T`.
    pub(super) fn decode<T: DeserializeOwned>(&self, mut steps: Vec<Step>, value: &Value) -> Result<T, ConfigError> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            steps.extend(error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(Step::Index(*index)),
                Segment::Map { key } | Segment::Enum { variant: key } => Some(Step::Key(key.clone())),
                Segment::Unknown => None,
            }));
            let message = error.inner().to_string();
            self.error_at(&steps, suggestion(&message).unwrap_or(message))
        })
    }
}

/// Adds the nearest name to serde's "unknown field `x`, expected `a` or `b`", whose names are nowhere but in its text.
fn suggestion(message: &str) -> Option<String> {
    let mut names = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let written = names.next()?.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.7)?;
    Some(format!("{message}; did you mean `{nearest}`?"))
}
