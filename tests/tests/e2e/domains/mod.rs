//! Skills, references, web search, version control, worktrees, RPC and MCP.

mod config;
mod docs;
mod edits;
mod mcp;
mod replay;
mod rpc;
mod rust;
mod scripts;
mod vcs;

use std::path::{Path, PathBuf};

use hookyard::plugin::Spec;
use hookyard::storage::Store;
use hookyard::{Context, Core, Location};
use serde_json::Value;
use tempfile::TempDir;

use crate::project::until;

/// A core with only these plugins, serving `directory`.
async fn core(directory: &Path, plugins: Vec<Spec>) -> Core {
    let core = Core::open(Location::of(directory).unwrap(), Store::temporary()).await.unwrap();
    core.apply(plugins).await.unwrap();
    core
}

/// A new folder, and its path with links resolved.
fn folder() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap();
    (folder, path)
}

fn with_options(spec: Spec, options: Value) -> Spec {
    spec.options(serde_json::from_value(options).unwrap())
}

/// Runs a shell script in `directory`, as a user would at a terminal.
fn shell(directory: &Path, script: &str) -> String {
    let who = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "HGUSER"];
    let mut command = std::process::Command::new("sh");
    let output =
        command.args(["-ec", script]).current_dir(directory).envs(who.map(|name| (name, "test"))).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn warnings(ctx: &Context) -> String {
    ctx.plugin().list().into_iter().flat_map(|plugin| plugin.warnings).collect::<Vec<_>>().join("\n")
}
