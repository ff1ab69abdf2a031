//! A plugin's process, from its start to its end.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hookyard_kernel::plugin::Inspection;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Notify, SetOnce};

use crate::Output;
use crate::listing::Listing;
use crate::unix::ProcessGroup;
use crate::usage::{Descendants, Usage};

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
    /// It was killed because it and its children used too much memory.
    OverMemory {
        /// What they used.
        used_mb: u64,
        /// What it was allowed.
        limit_mb: u64,
    },
    /// Its status could not be read, for this reason.
    Unknown(String),
}

/// What a [`Process`] shares with the task that watches it.
struct Shared {
    pid: i32,
    group: ProcessGroup,
    /// It is 0 while there is no limit.
    memory_limit_mb: AtomicU64,
    /// The memory of its descendants when they were last looked at.
    descendants_bytes: AtomicU64,
    wants_sigterm: Notify,
    ending: SetOnce<Ending>,
}

impl Process {
    /// Starts `command`. What it prints is logged under `name`.
    pub fn start(command: &mut Command, name: &str) -> io::Result<(Self, Pipes)> {
        let (group, mut child) = ProcessGroup::spawn(command)?;
        let pipes = Pipes { stdin: child.stdin.take(), stdout: child.stdout.take(), stderr: child.stderr.take() };
        let shared = Arc::new(Shared {
            pid: child.id().unwrap_or_default() as i32,
            group,
            memory_limit_mb: AtomicU64::new(0),
            descendants_bytes: AtomicU64::new(0),
            wants_sigterm: Notify::new(),
            ending: SetOnce::new(),
        });
        tokio::spawn(shared.clone().watch(child));
        Ok((Self { shared, output: Output::new(name) }, pipes))
    }

    /// What it has printed.
    pub fn output(&self) -> &Output {
        &self.output
    }

    /// Has it killed once it and its children use more memory than this. Of several limits the highest counts, since
    /// plugins may share a process.
    pub fn allow_memory(&self, megabytes: u64) {
        self.shared.memory_limit_mb.fetch_max(megabytes.max(1), Relaxed);
    }

    /// Fills in its id, its processor time, and its memory with that of its children.
    pub fn inspect(&self, inspection: &mut Inspection) {
        inspection.pid = Some(self.shared.pid as u32);
        if let Some(usage) = Usage::of(self.shared.pid) {
            inspection.memory_bytes = Some(usage.memory_bytes + self.shared.descendants_bytes.load(Relaxed));
            inspection.cpu_ms = Some(usage.cpu_ms);
        }
    }

    /// Kills it and its children at once.
    pub fn kill(&self) {
        self.shared.group.kill();
    }

    /// Sends it SIGTERM, and kills it if it has not ended within `limit`. Says whether it ended in time.
    ///
    /// Its children get no signal until it has ended, since it may need them to finish its work.
    pub async fn terminate(&self, limit: Duration) -> bool {
        self.shared.wants_sigterm.notify_one();
        let has_ended = tokio::time::timeout(limit, self.ended()).await.is_ok();
        self.kill();
        has_ended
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
        let mut exceeds_memory = std::pin::pin!(self.exceeds_memory());
        let ending = loop {
            tokio::select! {
                status = child.wait() => match status {
                    Ok(status) => break Ending::Exited(status),
                    Err(error) => break Ending::Unknown(error.to_string()),
                },
                ending = &mut exceeds_memory => break ending,
                // Only this task knows that the child has not been reaped, and so that the id is still the child's.
                () = self.wants_sigterm.notified() => send_signal(self.pid, Signal::TERM),
            }
        };
        self.group.kill();
        self.ending.set(ending).ok();
        child.wait().await.ok();
    }

    /// Returns once the process and its descendants use too much memory.
    async fn exceeds_memory(&self) -> Ending {
        loop {
            tokio::time::sleep(MEMORY_INTERVAL).await;
            let limit_mb = self.memory_limit_mb.load(Relaxed);
            let descendants = Descendants::of(self.pid, self.group.id(), &Listing::recent(MEMORY_INTERVAL));
            self.descendants_bytes.store(descendants.memory_bytes, Relaxed);
            let own_bytes = Usage::of(self.pid).map_or(0, |usage| usage.memory_bytes);
            let used_mb = (own_bytes + descendants.memory_bytes) >> 20;
            if limit_mb != 0 && used_mb > limit_mb {
                for pid in descendants.outside_group {
                    send_signal(pid, Signal::KILL);
                }
                return Ending::OverMemory { used_mb, limit_mb };
            }
        }
    }
}

fn send_signal(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        // The process may have ended already.
        kill_process(pid, signal).ok();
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
