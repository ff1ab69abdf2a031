//! The process of a local server.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context as _;
use futures::StreamExt;
use hookyard_api::domains::mcp::Server;
use hookyard_api::unix::ProcessGroup;
use hookyard_kernel::Result;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;

/// A process closes its pipes a moment before its exit can be seen.
const MOMENT: Duration = Duration::from_millis(200);
/// How much of what it last wrote to stderr goes in its status.
const LAST_BYTES: usize = 500;

/// Dropping it kills the process and its children.
pub(super) struct Process {
    pub child: Child,
    group: ProcessGroup,
    stderr: AbortOnDropHandle<String>,
}

impl Process {
    /// Starts the server, puts it in `slot`, and gives its pipes.
    pub fn start(server: &Server, directory: &Path, slot: &mut Option<Self>) -> Result<(ChildStdout, ChildStdin)> {
        let (program, args) = server.config.command.split_first().context("it has no command")?;
        let cwd = directory.join(server.config.cwd.as_deref().unwrap_or(directory));
        let mut command = Command::new(program);
        command.args(args).current_dir(&cwd).envs(&server.config.environment);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = ProcessGroup::spawn(&mut command);
        let (group, mut child) = started.with_context(|| format!("cannot run {program} in {}", cwd.display()))?;
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (pipes, stderr) = pipes.context("it has no pipes")?;
        let stderr = AbortOnDropHandle::new(tokio::spawn(log(server.name.clone(), stderr)));
        *slot = Some(Self { child, group, stderr });
        Ok(pipes)
    }

    /// Ends it. Gives its exit status if it had ended by itself, and the end of its stderr, to append to an error.
    pub async fn last_words(mut self) -> String {
        let status = timeout(MOMENT, self.child.wait()).await.ok().and_then(Result::ok);
        self.group.kill();
        let words = timeout(MOMENT, self.stderr).await.ok().and_then(Result::ok).filter(|words| !words.is_empty());
        let status = status.map(|status| format!(" ({status})"));
        status.into_iter().chain(words.map(|words| format!("; it last wrote: {words}"))).collect()
    }
}

async fn log(server: String, stderr: ChildStderr) -> String {
    let (mut chunks, mut last) = (ReaderStream::new(stderr), Vec::new());
    while let Some(Ok(chunk)) = chunks.next().await {
        tracing::debug!(server, "{}", String::from_utf8_lossy(&chunk).trim_end());
        last.extend(chunk);
        last.drain(..last.len().saturating_sub(LAST_BYTES));
    }
    String::from_utf8_lossy(&last).trim().into()
}
