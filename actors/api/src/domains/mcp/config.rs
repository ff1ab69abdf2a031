//! How to reach an MCP server.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use hookyard_kernel::Object;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The configuration of one server. It has no `Debug`, since its headers and environment often hold secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ServerConfig {
    /// Which of the fields below say how to reach it.
    #[serde(rename = "type")]
    pub transport: Transport,
    /// The program of a local server, and its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Where a local server runs. If relative, it starts from the directory being served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// What a local server gets besides the host's environment.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub environment: IndexMap<String, String>,
    /// The address of a remote server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Sent with each request to a remote server.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    /// `true` keeps it listed, but not connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
    /// How long it may take.
    #[serde(default)]
    pub timeout: Timeouts,
    /// Fields that pass through, such as `codemode`.
    #[serde(flatten)]
    pub extra: Object,
}

/// How a server is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    /// A child process, over its standard input and output.
    Local,
    /// Streamable HTTP.
    Remote,
}

/// Time limits, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeouts {
    /// To connect: 30 seconds unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup: Option<NonZeroU64>,
    /// To list the tools, or to show a sign of life: 30 seconds unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<NonZeroU64>,
    /// For one tool call: 10 minutes unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<NonZeroU64>,
}

impl Timeouts {
    /// These, with `defaults` for those that are not given.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            startup: self.startup.or(defaults.startup),
            catalog: self.catalog.or(defaults.catalog),
            execution: self.execution.or(defaults.execution),
        }
    }

    /// The limit to connect.
    pub fn startup(self) -> Duration {
        Duration::from_millis(self.startup.map_or(30_000, NonZeroU64::get))
    }

    /// The limit to list the tools.
    pub fn catalog(self) -> Duration {
        Duration::from_millis(self.catalog.map_or(30_000, NonZeroU64::get))
    }

    /// The limit for one tool call.
    pub fn execution(self) -> Duration {
        Duration::from_millis(self.execution.map_or(600_000, NonZeroU64::get))
    }
}

impl ServerConfig {
    /// A program to run.
    pub fn local(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            transport: Transport::Local,
            command: command.into_iter().map(Into::into).collect(),
            cwd: None,
            environment: IndexMap::new(),
            url: None,
            headers: IndexMap::new(),
            disabled: None,
            timeout: Timeouts::default(),
            extra: Object::new(),
        }
    }

    /// An address to connect to.
    pub fn remote(url: &str) -> Self {
        Self { transport: Transport::Remote, url: Some(url.into()), ..Self::local([""; 0]) }
    }

    /// Whether it should be connected.
    pub fn is_enabled(&self) -> bool {
        self.disabled != Some(true)
    }

    /// Checks that it has what its transport needs. An error names the field.
    pub fn check(&self) -> Result<(), String> {
        let is_http = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        match self.transport {
            Transport::Local if self.command.first().is_none_or(String::is_empty) => {
                Err("command: a local server needs a program to run".into())
            }
            Transport::Remote if !self.url.as_ref().is_some_and(is_http) => {
                Err("url: a remote server needs an http or https address".into())
            }
            _ => Ok(()),
        }
    }
}
