//! The `shell` tool: `shell.create.before`, then permission for what that left, then the command.

mod arguments;
mod folders;
mod parse;
mod paths;
mod programs;
mod run;
mod script;
mod wildcards;
mod wrappers;

use std::path::PathBuf;

use hookyard_api::hook::events::ShellCommand;
use hookyard_api::permission::{Access, Action, Effect};
use hookyard_sessions::prelude::*;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use self::script::Script;
use super::{Call, Outcome};

pub const DESCRIPTION: &str = "Runs a shell command, with no input, and gives its output. Of long output, the start \
    and the end are kept. Whatever the command starts ends with it, so run a server with background instead of &.";

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// The command line.
    command: String,
    /// Where to run it, if not in the working directory.
    workdir: Option<PathBuf>,
    /// How many milliseconds it may take, or 0 for no limit. The usual is two minutes, and none in the background.
    timeout: Option<u64>,
    /// Whether to return at once, and leave it running with its output going to a file.
    #[serde(default)]
    background: bool,
}

pub async fn shell(call: Call, Input { command, workdir, timeout, background }: Input) -> Outcome {
    let location = call.ctx.location();
    let mut command =
        ShellCommand::inheriting(command, Access::of(location, &workdir.unwrap_or(".".into()), "read")?.path);
    if let Some(timeout) = timeout {
        command.timeout = timeout as f64;
    } else if background {
        command.timeout = 0.0;
    }
    call.ctx.shell().run(CreateBefore, &mut command).await?;

    let place = Access::of(location, &command.cwd, "read")?;
    command.cwd = place.path;
    let (ctx, line, folder) = (call.ctx.clone(), command.command.clone(), command.cwd.clone());
    let read_line = move || Script::of(&line, &folder).map(|script| (paths::actions(&ctx, &script.paths), script));
    let (on_paths, Script { mut commands, by_name, .. }) = tokio::task::spawn_blocking(read_line).await??;
    commands.extend(names_to_check(&call, by_name).await?);
    for action in [Action::new("shell", commands)].into_iter().chain(place.external).chain(on_paths) {
        call.tool.permit(action).await?;
    }
    let running = run::Running::start(&command)?;
    if background { running.leave(&call).await } else { running.wait().await }
}

/// `/bin/rm x` is also checked as `rm x`. But a rule that allows `./gradlew *` must be enough for that command, so such
/// a form is left out where it would only meet a restriction on all commands.
async fn names_to_check(call: &Call, mut by_name: IndexSet<String>) -> Result<IndexSet<String>, ToolError> {
    if !by_name.is_empty() {
        let rules = call.ctx.permission().rules(&call.tool.session_id, Some(&call.tool.agent)).await?;
        by_name.retain(|command| {
            let deciding = rules.iter().rfind(|rule| rule.matches("shell", command));
            deciding.is_some_and(|rule| rule.resource != "*" || rule.effect == Effect::Allow)
        });
    }
    Ok(by_name)
}
