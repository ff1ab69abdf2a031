//! A running command. Dropping it ends its whole process group.

use std::collections::VecDeque;
use std::fmt::Write;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use hookyard_api::hook::events::ShellCommand;
use hookyard_kernel::Result;
use hookyard_process::unix::{self, Pipe, ProcessGroup};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::tools::{Call, MAX_OUTPUT, Outcome, result};

/// How long to read on after the group has ended. A process that left the group may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(200);

/// The most output that is written down of a command in the background.
const MAX_LOG: usize = 16 << 20;

pub struct Running {
    group: ProcessGroup,
    shell: Child,
    output: Pipe,
    limit: Duration,
}

impl Running {
    pub fn start(ShellCommand { command, cwd, timeout, shell, env, .. }: &ShellCommand) -> Result<Self> {
        anyhow::ensure!(cwd.is_dir(), "{} is not a directory", cwd.display());
        // With one pipe for both streams, their lines stay in order.
        let (output, input) = unix::pipe()?;
        let mut process = Command::new(shell);
        process.args(["-c", "--", command]).current_dir(cwd).env_clear();
        process.envs(env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
        process.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input);
        let (group, child) = ProcessGroup::spawn(&mut process).with_context(|| format!("cannot start {shell}"))?;
        let limit = Duration::try_from_secs_f64(timeout / 1000.0).ok().filter(|limit| !limit.is_zero());
        Ok(Self { group, shell: child, output, limit: limit.unwrap_or(Duration::MAX) })
    }

    /// Waits for the command, and gives its output.
    pub async fn wait(self) -> Outcome {
        let (mut kept, limit) = (HeadAndTail::default(), self.limit);
        let status = self.follow(|bytes| kept.add(bytes)).await?;
        let mut text = kept.text();
        if !status.is_some_and(|status| status.success()) {
            write!(text, "{}{}", if text.ends_with('\n') { "" } else { "\n" }, ending(status, limit))?;
        }
        let exit = status.and_then(|status| status.code());
        Ok(result(text, json!({ "exit": exit, "timeout": status.is_none(), "truncated": kept.dropped > 0 })))
    }

    /// Leaves the command running in the background. It is killed, and its log is removed, when its session is
    /// deleted or this plugin stops.
    pub async fn leave(self, Call { ctx, tool }: &Call) -> Outcome {
        use std::io::Write;
        let mut log = tempfile::Builder::new().prefix("hookyard-shell-").suffix(".log").tempfile()?;
        let (pid, file, limit) = (self.shell.id().unwrap_or_default(), log.path().display().to_string(), self.limit);
        let (deletions, session) = (ctx.event().subscribe_to(["session.deleted"]), tool.session_id.clone());
        ctx.spawn(async move {
            let mut room = MAX_LOG;
            let logging = async {
                let status = self.follow(|bytes| {
                    room = log.write(&bytes[..bytes.len().min(room)]).map_or(0, |written| room - written);
                });
                if let Ok(status) = status.await {
                    writeln!(log, "\n{}", ending(status, limit)).ok();
                }
                std::future::pending().await
            };
            tokio::select! {
                never = logging => never,
                () = async { while deletions.next().await.data["sessionID"] != *session {} } => Ok(()),
            }
        });
        let text = format!("It runs in the background as process {pid}. Its output goes to {file}");
        Ok(result(text, json!({ "pid": pid, "file": file })))
    }

    /// Hands on the output until the shell ends. Gives nothing if the time ran out first.
    async fn follow(mut self, mut take: impl FnMut(&[u8])) -> std::io::Result<Option<ExitStatus>> {
        let mut buffer = vec![0; 64 << 10];
        let mut copy = async |output: &mut Pipe| {
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                take(&buffer[..length]);
            }
        };
        let mut ended = std::pin::pin!(tokio::time::timeout(self.limit, self.shell.wait()));
        let status = tokio::select! {
            status = &mut ended => status,
            () = copy(&mut self.output) => ended.await,
        };
        self.group.kill();
        tokio::time::timeout(DRAIN, copy(&mut self.output)).await.ok();
        status.ok().transpose()
    }
}

fn ending(status: Option<ExitStatus>, limit: Duration) -> String {
    match status.map(|status| (status.code(), unix::ending_signal(status))) {
        Some((Some(code), _)) => format!("[Exit code {code}.]"),
        Some((None, signal)) => format!("[Ended by signal {}.]", signal.unwrap_or_default()),
        None => format!("[Stopped at its timeout of {} ms.]", limit.as_millis()),
    }
}

/// The start and the end of some output.
#[derive(Default)]
struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl HeadAndTail {
    fn add(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(MAX_OUTPUT / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(MAX_OUTPUT / 2);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    fn text(&mut self) -> String {
        let gap =
            if self.dropped > 0 { format!("\n[{} bytes are left out here.]\n", self.dropped) } else { String::new() };
        let all = [&self.head, gap.as_bytes(), self.tail.make_contiguous()].concat();
        if all.is_empty() { "[No output.]".into() } else { String::from_utf8_lossy(&all).into_owned() }
    }
}
