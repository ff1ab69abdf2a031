//! One run of `git` or `hg`.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use hookyard_api::unix::ProcessGroup;
use hookyard_kernel::Result;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const MAX_OUTPUT: usize = 128 << 20;
/// Enough to clone or check out a large repository.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// A command that reads no terminal, and ends with the future that runs it.
pub(super) struct Program {
    command: Command,
    /// Such as `git diff`. The other arguments may hold a password.
    label: String,
}

impl Program {
    pub fn git(directory: &Path, args: &[&str]) -> Self {
        // Git treats a file over the threshold as binary. That keeps it from writing a huge patch which would be
        // dropped anyway.
        let mut git =
            Self::new("git", directory, &["-c", "core.quotePath=false", "-c", "core.bigFileThreshold=10m"], args);
        git.command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        // A host that was started from a Git hook has these, and they would overrule the directory.
        git.command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        git
    }

    pub fn hg(directory: &Path, args: &[&str]) -> Self {
        let mut hg = Self::new("hg", directory, &["--noninteractive", "--encoding=utf-8"], args);
        hg.command.env("HGPLAIN", "1");
        hg
    }

    fn new(program: &str, directory: &Path, settings: &[&str], args: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(settings).args(args).current_dir(directory);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, label: format!("{program} {}", args.first().unwrap_or(&"")) }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Runs it and gives its output. If it fails, the error has its stderr.
    pub async fn text(self) -> Result<String> {
        self.run().await?.map_err(|failure| anyhow!(failure))
    }

    /// Runs it and gives its output, trimmed. A failure with an empty stderr is how Git says "none", so that is `None`.
    pub async fn answer(self) -> Result<Option<String>> {
        match self.run().await? {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            Err(Failure { stderr, .. }) if stderr.is_empty() => Ok(None),
            Err(failure) => Err(anyhow!(failure)),
        }
    }

    /// The outer error is for a program that could not run to its end.
    pub async fn run(mut self) -> Result<Result<String, Failure>> {
        let label = self.label;
        let (_group, mut child) =
            ProcessGroup::spawn(&mut self.command).with_context(|| format!("cannot run {label}"))?;
        let out = read(child.stdout.take());
        let err = read(child.stderr.take());
        let all =
            tokio::time::timeout(TIME_LIMIT, futures::future::try_join3(out, err, async { Ok(child.wait().await?) }));
        let finished = all.await.map_err(|_| anyhow!("{label} did not finish within {TIME_LIMIT:?}"))?;
        let (out, err, status) = finished.with_context(|| label.clone())?;
        Ok(if status.success() { Ok(out) } else { Err(Failure { label, stderr: err.trim().into() }) })
    }
}

/// A program that exited with an error, and its stderr.
#[derive(Debug)]
pub(super) struct Failure {
    label: String,
    stderr: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} failed: {}", self.label, self.stderr)
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut bytes = Vec::new();
    pipe.context("it has no pipe")?.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() <= MAX_OUTPUT, "it printed more than {} MiB", MAX_OUTPUT >> 20);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
