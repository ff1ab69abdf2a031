//! The one error type of hookyard.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What plugin code returns: any error will do. Calls into hookyard give the more exact [`Error`].
pub type Result<T, E = anyhow::Error> = std::result::Result<T, E>;

/// Why a call did not succeed. The first four are the outcomes of plugin code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A hook or a rule refused the call, or the work that it asked for failed.
    Rejected,
    /// Plugin code threw, or returned something malformed.
    Errored,
    /// Plugin code did not answer by its deadline.
    Late,
    /// The plugin died during the call.
    Crashed,
    /// A required plugin, or something else that the call needs, is down.
    Unavailable,
    /// A queue is full.
    Overloaded,
    /// The caller's input is malformed.
    Invalid,
    /// The caller named something that does not exist.
    NotFound,
    /// The caller's input is past a limit.
    TooLarge,
}

impl ErrorKind {
    /// Every kind, in the order of its discriminant.
    pub const ALL: [Self; 9] = {
        use ErrorKind::*;
        [Rejected, Errored, Late, Crashed, Unavailable, Overloaded, Invalid, NotFound, TooLarge]
    };

    /// The name in JSON, logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::Errored => "errored",
            Self::Late => "late",
            Self::Crashed => "crashed",
            Self::Unavailable => "unavailable",
            Self::Overloaded => "overloaded",
            Self::Invalid => "invalid",
            Self::NotFound => "not_found",
            Self::TooLarge => "too_large",
        }
    }

    /// An error of this kind.
    pub fn because(self, message: impl fmt::Display) -> Error {
        let message = message.to_string();
        Error(Box::new(Details { kind: self, plugin: None, message, data: None, missing: None, is_provoked: false }))
    }
}

/// A failed call: its kind, the plugin to blame if there is one, and the cause.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
struct Details {
    #[serde(rename = "type")]
    kind: ErrorKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<String>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<Missing>,
    #[serde(skip)]
    is_provoked: bool,
}

/// What a caller named that does not exist.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Missing {
    /// Such as `plugin` or `hook`.
    pub what: String,
    /// Its id.
    pub name: String,
}

impl Error {
    /// What happened.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The id of the plugin that caused it.
    pub fn plugin(&self) -> Option<&str> {
        self.0.plugin.as_deref()
    }

    /// The cause. For a rejection, these are the plugin's own words.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the error carries besides its message.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    /// What was not found, if that is the cause.
    pub fn missing(&self) -> Option<&Missing> {
        self.0.missing.as_ref()
    }

    /// Says what was not found.
    pub fn lacking(mut self, what: &str, name: &str) -> Self {
        self.0.missing = Some(Missing { what: what.into(), name: format!("{name:.128}") });
        self
    }

    /// Blames a plugin, unless one is blamed already.
    pub fn by(mut self, plugin: &str) -> Self {
        self.0.plugin.get_or_insert_with(|| plugin.to_owned());
        self
    }

    /// Says that the plugin went down over this very call, and not over another that was under way.
    pub fn provoked(mut self) -> Self {
        self.0.is_provoked = true;
        self
    }

    pub(crate) fn is_provoked(&self) -> bool {
        self.0.is_provoked
    }

    /// Attaches data.
    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    /// Puts the place where the error arose, such as a field or a file, in front of the message.
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.plugin() {
            Some(plugin) => write!(out, "plugin \"{plugin}\" {}: {}", self.kind().name(), self.message()),
            None => out.write_str(self.message()),
        }
    }
}

impl std::error::Error for Error {}

/// If plugin code passed on an [`Error`], that keeps its kind. Any other error becomes [`ErrorKind::Errored`].
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast::<Self>() {
            Ok(ours) if ours.to_string() == message => ours,
            Ok(ours) => ours.kind().because(message),
            Err(_) => ErrorKind::Errored.because(message),
        }
    }
}

/// The error for an unknown name, with the nearest known one if any is near.
pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let name: String = name.chars().take(100).collect();
    let nearest = known.map(|known| (strsim::damerau_levenshtein(&name, known), known)).min();
    let mut message = format!("there is no {what} \"{name}\"");
    if let Some((distance, nearest)) = nearest
        && distance <= nearest.len() / 2
    {
        message.push_str(&format!("; the nearest is \"{nearest}\""));
    }
    ErrorKind::NotFound.because(message).lacking(what, &name)
}

/// The error for a channel or an actor that has gone, which happens only at shutdown.
pub fn closed<E>(_: E) -> Error {
    ErrorKind::Unavailable.because("the runtime has shut down")
}
