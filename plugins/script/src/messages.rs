//! The bodies of the frames that are not events or operations. The worker's types for them are generated from these.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hookyard_api::Location;
use hookyard_api::domains::tool::v1::V1Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The text of each local file of a script, as it was imported.
pub(crate) type Sources = BTreeMap<PathBuf, String>;

/// What a worker must know of the host.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Greeting<'a> {
    /// The version of the protocol.
    pub protocol: u32,
    /// What the strings that stand for attachments start with.
    pub marker: &'a str,
    /// The most bytes of JSON in one value.
    pub max_bytes: usize,
    pub app: App,
    pub location: &'a Location,
    /// The paths of the context's calls, such as `agent.get`.
    pub operations: &'a [&'static str],
    /// The names of the hooks, such as `tool.execute.before`.
    pub hooks: &'a [&'static str],
    /// The domains that the embedding program has added.
    pub own_domains: &'a [&'static str],
    /// The folder of the packages that the host supplies.
    pub provided: &'a Path,
    /// The built-in tools that OpenCode 1 knows by other names.
    pub v1_tools: &'a [V1Tool],
}

/// The program that runs the plugin.
#[derive(Serialize, JsonSchema)]
pub(crate) struct App {
    pub name: &'static str,
    pub version: &'static str,
    pub channel: &'static str,
}

/// Asks a worker to import a script.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImportRequest<'a> {
    pub host: Greeting<'a>,
    /// The file to import.
    pub entry: &'a Path,
    /// What to call a plugin that declares no id.
    pub name: &'a str,
    /// The text to use for these files, whatever is on disk, so that a restart runs the version that was in force.
    pub pinned: &'a Sources,
    /// Whether other plugins may run in the same worker.
    pub is_shared: bool,
}

/// A worker's answer to an import.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Imported {
    pub id: String,
    /// `effect`, `promise` or `v1`.
    pub flavour: String,
    /// The text of each local file that was imported.
    pub sources: Sources,
}

/// A worker's answer when it is asked why an event is late.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct HookProgress {
    /// Which of the event's handlers is running.
    pub index: usize,
    /// For how many milliseconds that one has been waited for.
    pub ms: u64,
}
