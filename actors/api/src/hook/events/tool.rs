//! The events around a tool call. That of `tool.execute.before` is the [`ToolCall`] itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hookyard_kernel::wire::{Change, Edit, Payload};
use hookyard_kernel::{Error, Object};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::placeholder;
use crate::domains::tool::{ToolCall, ToolError, ToolResult};
use crate::hook::Event;
use crate::permission::{Effect, Source};
use crate::unix::inheritable_environment;

impl Event for ToolCall {
    /// Makes a worker's edits without decoding the whole call again, if they only rename the tool or change values
    /// inside its input. Those cannot make the call malformed. For any others it changes nothing, and gives `false`.
    fn edit_in_place(&mut self, answer: &Payload) -> Result<bool, Error> {
        let mut tool = None;
        let mut input_edits = Vec::new();
        for Edit { path, change } in answer.decode::<Vec<Edit>>()? {
            match change {
                Change::Set(Value::String(name)) if path == "/tool" => tool = Some(name),
                Change::Copy(_) => return Ok(false),
                change if path.starts_with("/input/") => {
                    input_edits.push(Edit { path: path["/input".len()..].to_owned(), change });
                }
                _ => return Ok(false),
            }
        }
        Edit::apply_all(input_edits, &mut self.input)?;
        if let Some(tool) = tool {
            self.tool = tool;
        }
        Ok(true)
    }
}

/// A tool call that has ended.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolOutcome {
    /// Which of `result` and `error` counts.
    pub status: ToolStatus,
    /// What the tool returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    /// What it failed with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ToolError>,
    /// The call, with its input as `tool.execute.before` left it.
    #[serde(flatten)]
    pub call: ToolCall,
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ToolStatus {
    /// With a result.
    Completed,
    /// With an error.
    Error,
}

impl ToolOutcome {
    /// The event for a call that ended so.
    pub fn new(call: ToolCall, outcome: Result<ToolResult, ToolError>) -> Self {
        match outcome {
            Ok(result) => Self { call, status: ToolStatus::Completed, result: Some(result), error: None },
            Err(error) => Self { call, status: ToolStatus::Error, result: None, error: Some(error) },
        }
    }

    /// The result or the error, whichever `status` names.
    pub fn into_result(self) -> Result<ToolResult, ToolError> {
        match self.status {
            ToolStatus::Completed => Ok(self.result.unwrap_or_default()),
            ToolStatus::Error => Err(self.error.unwrap_or_else(|| ToolError::new("the tool failed"))),
        }
    }
}

impl Event for ToolOutcome {
    fn check(&self) -> Result<(), String> {
        match self.status {
            ToolStatus::Completed if self.result.is_none() => Err("missing field `result`".into()),
            ToolStatus::Error if self.error.is_none() => Err("missing field `error`".into()),
            _ => Ok(()),
        }
    }
}

/// A shell command that is about to run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShellCommand {
    /// The command line.
    pub command: String,
    /// Where it runs.
    #[serde(default = "ShellCommand::default_cwd")]
    pub cwd: PathBuf,
    /// How many milliseconds it may take.
    #[serde(default = "ShellCommand::default_timeout", serialize_with = "super::session::serialize_like_javascript")]
    pub timeout: f64,
    /// The shell that runs it.
    #[serde(default = "ShellCommand::default_shell")]
    pub shell: String,
    /// Its whole environment. A variable that is `None` is unset.
    #[serde(default)]
    pub env: IndexMap<String, Option<String>>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl ShellCommand {
    /// A command for `/bin/sh` in the current directory, with two minutes to run and an empty environment.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            cwd: Self::default_cwd(),
            timeout: Self::default_timeout(),
            shell: Self::default_shell(),
            env: IndexMap::new(),
            extra: Object::new(),
        }
    }

    /// A command for bash, if there is one, in the host's environment.
    ///
    /// The server's password and tokens are left out, since with them a command could grant its own permission
    /// requests.
    pub fn inheriting(command: impl Into<String>, cwd: PathBuf) -> Self {
        let text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()));
        let env = inheritable_environment().filter_map(text).collect();
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash".into() } else { Self::default_shell() };
        Self { cwd, env, shell, ..Self::new(command) }
    }

    fn default_cwd() -> PathBuf {
        ".".into()
    }

    fn default_timeout() -> f64 {
        120_000.0
    }

    fn default_shell() -> String {
        "/bin/sh".into()
    }
}

impl Event for ShellCommand {}

/// What the permission rules decided about an action.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// The agent.
    #[serde(default = "placeholder::agent")]
    pub agent: String,
    /// Such as `shell` or `read`.
    pub action: String,
    /// What it acts on, such as commands or paths.
    pub resources: Vec<String>,
    /// More about the action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// The tool call that asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The decision.
    pub effect: Effect,
    /// The reason, for the model or for whoever is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl Event for Evaluation {
    const ID_FIELDS: &'static [&'static str] = &["source"];
}
