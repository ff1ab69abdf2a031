//! A plugin's process, from its start to its end.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hookyard_kernel::plugin::Inspection;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::SetOnce;

use crate::Output;
use crate::unix::ProcessGroup;
use crate::usage::Usage;

/// How often the memory of a process is looked at.
const MEMORY_INTERVAL: Duration = Duration::from_millis(200);

/// A plugin's process. Dropping this kills it and its children.
pub struct Process {
    shared: Arc<Shared>,
    output: Output,
}

/// The host's ends of those standard streams for which the command asked for a pipe.
pub struct Pipes {
    /// The input of the process.
    pub stdin: Option<ChildStdin>,
    /// Its output. Give it to [`Output::log`] unless it carries answers.
    pub stdout: Option<ChildStdout>,
    /// Its errors.
    pub stderr: Option<ChildStderr>,
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It exited, or a signal ended it.
    Exited(ExitStatus),
    /// It was killed for using too much memory.
    OverMemory {
        /// What it used.
        used_mb: u64,
        /// What it was allowed.
        limit_mb: u64,
    },
    /// Its status could not be read, for this reason.
    Unknown(String),
}

/// What a [`Process`] shares with the task that watches it.
struct Shared {
    pid: u32,
    group: ProcessGroup,
    /// It is 0 while there is no limit.
    memory_limit_mb: AtomicU64,
    ending: SetOnce<Ending>,
}

impl Process {
    /// Starts `command`. What it prints is logged under `name`.
    pub fn start(command: &mut Command, name: &str) -> io::Result<(Self, Pipes)> {
        let (group, mut child) = ProcessGroup::spawn(command)?;
        let pipes = Pipes { stdin: child.stdin.take(), stdout: child.stdout.take(), stderr: child.stderr.take() };
        let shared = Arc::new(Shared {
            pid: child.id().unwrap_or_default(),
            group,
            memory_limit_mb: AtomicU64::new(0),
            ending: SetOnce::new(),
        });
        tokio::spawn(shared.clone().watch(child));
        Ok((Self { shared, output: Output::new(name) }, pipes))
    }

    /// What it has printed.
    pub fn output(&self) -> &Output {
        &self.output
    }

    /// Has it killed once it uses more memory than this. Of several limits the highest counts, since plugins may share
    /// a process.
    pub fn allow_memory(&self, megabytes: u64) {
        self.shared.memory_limit_mb.fetch_max(megabytes.max(1), Relaxed);
    }

    /// Fills in its id, memory and processor time.
    pub fn inspect(&self, inspection: &mut Inspection) {
        inspection.pid = Some(self.shared.pid);
        if let Some(usage) = Usage::of(self.shared.pid) {
            inspection.memory_bytes = Some(usage.memory_bytes);
            inspection.cpu_ms = Some(usage.cpu_ms);
        }
    }

    /// Kills it and its children at once.
    pub fn kill(&self) {
        self.shared.group.kill();
    }

    /// Waits until it has ended and its children have been killed. Cancelling this changes nothing.
    pub async fn ended(&self) -> Ending {
        self.shared.ending.wait().await.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Shared {
    async fn watch(self: Arc<Self>, mut child: Child) {
        let ending = tokio::select! {
            status = child.wait() => match status {
                Ok(status) => Ending::Exited(status),
                Err(error) => Ending::Unknown(error.to_string()),
            },
            ending = self.exceeds_memory() => ending,
        };
        self.group.kill();
        self.ending.set(ending).ok();
        child.wait().await.ok();
    }

    /// Returns once the process uses too much memory.
    async fn exceeds_memory(&self) -> Ending {
        loop {
            tokio::time::sleep(MEMORY_INTERVAL).await;
            let limit_mb = self.memory_limit_mb.load(Relaxed);
            let used_mb = Usage::of(self.pid).map_or(0, |usage| usage.memory_bytes >> 20);
            if limit_mb != 0 && used_mb > limit_mb {
                return Ending::OverMemory { used_mb, limit_mb };
            }
        }
    }
}

impl std::fmt::Display for Ending {
    /// The text follows a subject, such as "its worker".
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Exited(status) => write!(formatter, "ended with {status}"),
            Self::OverMemory { used_mb, limit_mb } => {
                write!(formatter, "used {used_mb} MB of memory, over the limit of {limit_mb} MB, and was killed")
            }
            Self::Unknown(why) => write!(formatter, "could not be waited for: {why}"),
        }
    }
}
