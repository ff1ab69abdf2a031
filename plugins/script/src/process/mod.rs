//! A worker's process: starting it, watching it, and saying why it ended.

mod black_box;
mod output;

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookyard_actors::plugin::{DEADLINE, Inspection};
use hookyard_actors::unix::{self, ProcessGroup, Usage};
use hookyard_actors::wire::Payload;
use tokio::process::{Child, Command};

use crate::install::Toolchain;
use crate::link::Link;
use black_box::BlackBox;
use output::Output;

/// How often a worker's memory is looked at, and whether it still responds.
const WATCH: Duration = Duration::from_millis(200);

/// How long a worker is left alone before it is asked for a sign of life.
const QUIET: Duration = Duration::from_secs(1);

/// How long a worker that has closed its socket gets to exit, so that its status can be the cause.
const EXIT: Duration = Duration::from_millis(250);

/// A running worker. Dropping this kills it and its children.
pub(crate) struct Process {
    pub link: Arc<Link>,
    pub output: Arc<Output>,
    pub memory_limit: Arc<std::sync::atomic::AtomicU64>,
    pid: u32,
    group: Arc<ProcessGroup>,
}

impl Process {
    pub fn start(toolchain: &Toolchain, bundle: &Path, directory: &Path, name: &str) -> std::io::Result<Self> {
        // What the host supplies comes last, and Bun looks there only for what a plugin does not have itself.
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
        let black_box = BlackBox::new()?;
        let (main, blocking) = unix::hand_down(&mut command, &black_box.0)?;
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
            black_box,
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

struct Watcher {
    link: Arc<Link>,
    memory_limit: Arc<std::sync::atomic::AtomicU64>,
    pid: u32,
    group: Arc<ProcessGroup>,
    black_box: BlackBox,
}

impl Watcher {
    async fn run(self, mut child: Child, traffic: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        let mut traffic = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(traffic));
        let verdict = tokio::select! {
            read = &mut traffic => match read {
                Ok(Err(garbage)) if garbage.kind() != std::io::ErrorKind::ConnectionReset => {
                    Some(format!("its worker broke the protocol: {garbage}"))
                }
                _ => tokio::time::timeout(EXIT, child.wait()).await.err().map(|_| "its worker closed its socket".into()),
            },
            _ = child.wait() => {
                // Its last answers may still be unread. A child of its own could keep the socket open, so they go first.
                self.group.kill();
                tokio::time::timeout(EXIT, &mut traffic).await.ok();
                None
            }
            verdict = self.link.condemned() => Some(verdict),
            verdict = self.watch_memory() => Some(verdict),
            verdict = self.watch_life() => Some(verdict),
        };
        self.group.kill();
        let (culprit, last_words) = self.black_box.read();
        let cause = match verdict.or(last_words) {
            Some(cause) => cause,
            None => child
                .wait()
                .await
                .map_or_else(|error| error.to_string(), |status| format!("its worker ended with {status}")),
        };
        self.link.end(cause, culprit);
        child.wait().await.ok();
    }

    async fn watch_memory(&self) -> String {
        loop {
            tokio::time::sleep(WATCH).await;
            let limit = self.memory_limit.load(std::sync::atomic::Ordering::Relaxed);
            if let Some(used) = Usage::of(self.pid).map(|usage| usage.memory_bytes >> 20).filter(|used| *used > limit) {
                return format!("its worker used {used} MB of memory, over the limit of {limit} MB, and was killed");
            }
        }
    }

    /// This is what ends a tool, a task or an event handler that loops, since none of those has a deadline.
    async fn watch_life(&self) -> String {
        loop {
            tokio::time::sleep(QUIET).await;
            let mut ping = std::pin::pin!(self.link.call("ping", Payload::default()));
            let (mut heard, mut since) = (self.link.heard(), Instant::now());
            while tokio::time::timeout(WATCH, &mut ping).await.is_err() {
                let limit =
                    self.link.seats.lock().values().map(|ctx| ctx.settings().deadline()).max().unwrap_or(DEADLINE);
                if self.link.heard() != heard {
                    (heard, since) = (self.link.heard(), Instant::now());
                } else if since.elapsed() > limit.max(QUIET) {
                    return format!("its worker did not respond for {:?}, and was killed", limit.max(QUIET));
                }
            }
        }
    }
}
