//! The `shell` tool: `shell.create.before`, then permission for what that left, then the command.

mod parse;
mod run;

use std::path::{Path, PathBuf};

use hookyard_actors::Location;
use hookyard_actors::hook::events::ShellCommand;
use hookyard_actors::permission::{Access, Action};
use hookyard_actors::prelude::*;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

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
    command.timeout = timeout.or(background.then_some(0)).map_or(command.timeout, |timeout| timeout as f64);
    call.ctx.shell().run(CreateBefore, &mut command).await?;

    let place = Access::of(location, &command.cwd, "read")?;
    command.cwd = place.path;
    let script = parse::parse(&command.command)?;
    let paths = path_actions(location, &command.cwd, &script);
    for action in [Action::new("shell", script.commands)].into_iter().chain(place.external).chain(paths) {
        call.tool.permit(action).await?;
    }
    let running = run::Running::start(&command)?;
    if background { running.leave(&call).await } else { running.wait().await }
}

/// What it takes to touch the `.env` files and outside paths that a script spells out. What it computes is not seen.
fn path_actions(location: &Location, cwd: &Path, script: &parse::Script) -> Vec<Action> {
    let (mut outside, mut secrets) = (IndexSet::new(), Vec::new());
    let named = script.words.iter().map(|word| (word, "read")).chain(script.outputs.iter().map(|word| (word, "edit")));
    for (word, action) in named {
        let word =
            Path::new(word.split_once('=').filter(|_| word.starts_with('-')).map_or(&**word, |(_, value)| value));
        let is_stream = ["null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd"]
            .iter()
            .any(|name| word.starts_with(Path::new("/dev").join(name)));
        let path = if word.starts_with("~") { word.to_owned() } else { cwd.join(word) };
        let Some(access) = Access::of(location, &path, action).ok().filter(|_| !is_stream) else { continue };
        // A word such as `/api` is more likely a pattern than a new file in the root directory.
        let could_be_made = access.path.parent().is_some_and(|folder| folder.is_dir() && folder.parent().is_some());
        if access.path.exists() || could_be_made || action == "edit" {
            outside.extend(access.external.into_iter().flat_map(|action| action.resources));
        }
        let is_secret = access.action.resources.iter().any(|name| name.ends_with(".env") || name.contains(".env."));
        secrets.extend((is_secret && (action == "edit" || access.path.is_file())).then_some(access.action));
    }
    let outside = (!outside.is_empty()).then(|| Action::new("external_directory", outside));
    outside.into_iter().chain(secrets).collect()
}
