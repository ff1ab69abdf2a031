//! Running an installer with a time limit.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hookyard_api::unix::inheritable_environment;
use tokio::process::Command;

use super::error::{InstallError, at};

const REPORTED_LINES: usize = 20;

/// What installs run under. By default they have five minutes, and the environment of this process without the
/// server's password and tokens.
#[derive(Clone)]
pub struct InstallOptions {
    /// The whole environment: `HOOKYARD_BUN`, `PATH`, and what tells Bun and npm of registries and proxies.
    pub env: BTreeMap<OsString, OsString>,
    /// How long one run of Bun or npm may take.
    pub time_limit: Duration,
}

impl Default for InstallOptions {
    fn default() -> Self {
        Self { env: inheritable_environment().collect(), time_limit: Duration::from_secs(300) }
    }
}

/// Leaves out the environment, which holds secrets.
impl fmt::Debug for InstallOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("InstallOptions").field("time_limit", &self.time_limit).finish_non_exhaustive()
    }
}

impl InstallOptions {
    pub(super) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// Finds a program as a shell would.
    pub(super) fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        let found = which::which_in(program, self.variable("PATH"), std::env::current_dir().unwrap_or_default());
        std::path::absolute(found.ok()?).ok()
    }

    /// A command that runs in `folder` and can ask the user nothing.
    pub(super) fn command(&self, program: &Path, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).env("GIT_TERMINAL_PROMPT", "0").env("NO_COLOR", "1");
        command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Runs `command` to its end and gives what it printed. `task` follows "cannot" in an error.
    pub(super) async fn run(&self, command: &mut Command, task: &str) -> Result<String, InstallError> {
        let program = PathBuf::from(command.as_std().get_program());
        let output = tokio::time::timeout(self.time_limit, command.output())
            .await
            .map_err(|_| InstallError::Late { task: task.to_owned(), limit: self.time_limit })?
            .map_err(at(&program))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let printed = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = printed.trim().lines().collect();
        let end = lines[lines.len().saturating_sub(REPORTED_LINES)..].join("\n");
        let output = format!("{} ended with {}\n{end}", program.display(), output.status);
        Err(InstallError::Failed { task: task.to_owned(), output })
    }
}
