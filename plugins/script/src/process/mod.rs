//! A worker's process: starting it, watching it, and saying why it ended.

mod crash_file;
mod output;

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hookyard_api::unix::{self, ProcessGroup, Usage};
use hookyard_kernel::plugin::{DEADLINE, Inspection};
use hookyard_kernel::wire::Payload;
use tokio::process::{Child, Command};

use crate::install::Toolchain;
use crate::link::Link;
use crash_file::CrashFile;
use output::Output;

/// How often a worker's memory is looked at, and whether it still responds.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// How long a worker is left alone before it is asked for a sign of life.
const PING_INTERVAL: Duration = Duration::from_secs(1);

/// How long a worker that has closed its socket gets to exit, so that its status can be the cause.
const EXIT_LIMIT: Duration = Duration::from_millis(250);

/// A running worker. Dropping this kills it and its children.
pub(crate) struct Process {
    pub link: Arc<Link>,
    pub output: Arc<Output>,
    pub memory_limit: Arc<AtomicU64>,
    pid: u32,
    group: Arc<ProcessGroup>,
}

impl Process {
    pub fn start(toolchain: &Toolchain, bundle: &Path, directory: &Path, name: &str) -> std::io::Result<Self> {
        // The host's packages come last. Bun looks on NODE_PATH only for a package that the plugin does not have itself.
        let inherited = std::env::var_os("NODE_PATH").unwrap_or_default();
        let paths = std::env::split_paths(&inherited)
            .filter(|path| !path.as_os_str().is_empty())
            .chain([toolchain.provided.clone()]);
        let node_path: OsString = std::env::join_paths(paths).map_err(std::io::Error::other)?;

        // The project's .env and bunfig.toml are for the project's own programs.
        let mut command = Command::new(&toolchain.bun);
        command.args(["--no-install", "--no-env-file", "--config=/dev/null"]).arg(bundle);
        command.current_dir(directory).env("NODE_PATH", node_path);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let crash_file = CrashFile::new()?;
        let (main, blocking) = unix::hand_down(&mut command, &crash_file.0)?;
        let (group, mut child) = ProcessGroup::spawn(&mut command)?;

        let (link, traffic) = Link::new(main, blocking);
        let process = Self {
            link,
            output: Output::capture(&mut child, name),
            memory_limit: Arc::default(),
            pid: child.id().unwrap_or_default(),
            group: Arc::new(group),
        };
        let watcher = Watcher {
            link: process.link.clone(),
            memory_limit: process.memory_limit.clone(),
            pid: process.pid,
            group: process.group.clone(),
            crash_file,
        };
        tokio::spawn(watcher.run(child, traffic));
        Ok(process)
    }

    pub fn inspect(&self, inspection: &mut Inspection) {
        inspection.pid = Some(self.pid);
        inspection.queued = self.link.pending();
        if let Some(usage) = Usage::of(self.pid) {
            (inspection.memory_bytes, inspection.cpu_ms) = (Some(usage.memory_bytes), Some(usage.cpu_ms));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.kill();
    }
}

/// Waits for a worker to end, or kills it when it misbehaves, and tells its link the cause.
struct Watcher {
    link: Arc<Link>,
    memory_limit: Arc<AtomicU64>,
    pid: u32,
    group: Arc<ProcessGroup>,
    crash_file: CrashFile,
}

impl Watcher {
    async fn run(self, mut child: Child, traffic: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        let mut traffic = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(traffic));
        let kill_reason = tokio::select! {
                    read = &mut traffic => match read {
                        Ok(Err(garbage)) if garbage.kind() != std::io::ErrorKind::ConnectionReset => {
                            Some(format!("its worker broke the protocol: {garbage}"))
                        }
                        _ => tokio::time::timeout(EXIT_LIMIT, child.wait()).await.err().map(|_| "its worker closed its socket".into()),
                    },
                    _ = child.wait() => {
                        // Its last answers may still be unread, so the socket is read to its end. Its children are killed first,
        // because one of them could keep the socket open.
                        self.group.kill();
                        tokio::time::timeout(EXIT_LIMIT, &mut traffic).await.ok();
                        None
                    }
                    kill_reason = self.link.kill_requested() => Some(kill_reason),
                    kill_reason = self.watch_memory() => Some(kill_reason),
                    kill_reason = self.watch_responses() => Some(kill_reason),
                };
        self.group.kill();
        let report = self.crash_file.read();
        let cause = match kill_reason.or(report.uncaught_exception) {
            Some(cause) => cause,
            None => match child.wait().await {
                Ok(status) => format!("its worker ended with {status}"),
                Err(error) => error.to_string(),
            },
        };
        self.link.end(cause, report.running_plugin);
        child.wait().await.ok();
    }

    /// Returns, with the reason to kill it, once the worker uses too much memory.
    async fn watch_memory(&self) -> String {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let limit = self.memory_limit.load(Relaxed);
            if let Some(used) = Usage::of(self.pid).map(|usage| usage.memory_bytes >> 20).filter(|used| *used > limit) {
                return format!("its worker used {used} MB of memory, over the limit of {limit} MB, and was killed");
            }
        }
    }

    /// Returns, with the reason to kill it, once the worker has stopped responding.
    ///
    /// This catches an endless loop in a tool, a timer or an event handler, none of which has a deadline.
    async fn watch_responses(&self) -> String {
        loop {
            tokio::time::sleep(PING_INTERVAL).await;
            let mut ping = std::pin::pin!(self.link.call("ping", Payload::default()));
            let (mut frames_before, mut since) = (self.link.frames_received(), Instant::now());
            while tokio::time::timeout(CHECK_INTERVAL, &mut ping).await.is_err() {
                let limit =
                    self.link.plugins.lock().values().map(|ctx| ctx.settings().deadline()).max().unwrap_or(DEADLINE);
                if self.link.frames_received() != frames_before {
                    frames_before = self.link.frames_received();
                    since = Instant::now();
                } else if since.elapsed() > limit.max(PING_INTERVAL) {
                    return format!("its worker did not respond for {:?}, and was killed", limit.max(PING_INTERVAL));
                }
            }
        }
    }
}
