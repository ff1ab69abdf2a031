//! A worker's process: starting it, watching it, and saying why it ended.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookyard_kernel::plugin::{DEADLINE, Inspection};
use hookyard_kernel::wire::Payload;
use hookyard_process::{Ending, Process, unix};
use tokio::process::Command;

use crate::link::{Link, SharedFile};

/// How often a worker that owes a sign of life is looked at.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// How long a worker is left alone before it is asked for a sign of life.
const PING_INTERVAL: Duration = Duration::from_secs(1);

/// How long a worker that has closed its socket gets to exit, so that its status can be the cause.
const EXIT_LIMIT: Duration = Duration::from_millis(250);

/// How long a worker gets to say whether it has a handler for its end.
const ANSWER_LIMIT: Duration = Duration::from_millis(100);

/// A running worker. Dropping this kills it and its children.
pub(crate) struct WorkerProcess {
    pub link: Arc<Link>,
    pub child: Arc<Process>,
}

impl WorkerProcess {
    /// `provided` is the folder with the packages that the host supplies.
    pub fn start(bun: &Path, provided: &Path, bundle: &Path, directory: &Path, name: &str) -> std::io::Result<Self> {
        // The host's packages come last. Bun looks on NODE_PATH only for a package that the plugin does not have itself.
        let inherited = std::env::var_os("NODE_PATH").unwrap_or_default();
        let paths =
            std::env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty()).chain([provided.to_owned()]);
        let node_path: OsString = std::env::join_paths(paths).map_err(std::io::Error::other)?;

        // The project's .env and bunfig.toml are for the project's own programs.
        let mut command = Command::new(bun);
        command.args(["--no-install", "--no-env-file", "--config=/dev/null"]).arg(bundle);
        command.current_dir(directory).env("NODE_PATH", node_path);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let shared_file = SharedFile::new()?;
        let (main, blocking) = unix::hand_down(&mut command, &shared_file.0)?;
        let (child, pipes) = Process::start(&mut command, name)?;
        if let (Some(stdout), Some(stderr)) = (pipes.stdout, pipes.stderr) {
            child.output().log(stdout);
            child.output().log(stderr);
        }

        let child = Arc::new(child);
        let (link, traffic) = Link::new(main, blocking, shared_file);
        let watcher = Watcher { link: link.clone(), child: child.clone() };
        tokio::spawn(watcher.run(traffic));
        Ok(Self { link, child })
    }

    /// Ends the worker. If code there has a handler for that, it gets SIGTERM and up to `limit` to exit.
    pub async fn end(&self, limit: Duration) -> anyhow::Result<()> {
        // A worker that does not answer may have a handler. If it has none, the signal ends it at once.
        let may_have_handler =
            match tokio::time::timeout(ANSWER_LIMIT, self.link.call("ending", Payload::default())).await {
                Ok(Ok(answer)) => answer.decode().unwrap_or(true),
                Ok(Err(_)) | Err(_) => !self.link.is_broken(),
            };
        if !may_have_handler {
            self.child.kill();
        } else if !self.child.terminate(limit).await {
            anyhow::bail!("its worker was still running {limit:?} after SIGTERM, and was killed");
        }
        Ok(())
    }

    pub fn inspect(&self, inspection: &mut Inspection) {
        self.child.inspect(inspection);
        inspection.queued = self.link.pending();
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.child.kill();
    }
}

/// Waits for a worker to end, or kills it when it misbehaves, and tells its link the cause.
struct Watcher {
    link: Arc<Link>,
    child: Arc<Process>,
}

impl Watcher {
    async fn run(self, traffic: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        let mut traffic = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(traffic));
        let kill_reason = tokio::select! {
            read = &mut traffic => match read {
                Ok(Err(garbage)) if garbage.kind() != std::io::ErrorKind::ConnectionReset => {
                    Some(format!("its worker broke the protocol: {garbage}"))
                }
                _ => match tokio::time::timeout(EXIT_LIMIT, self.child.ended()).await {
                    Ok(_) => None,
                    Err(_) => Some("its worker closed its socket".to_owned()),
                },
            },
            _ = self.child.ended() => None,
            kill_reason = self.link.kill_requested() => Some(kill_reason),
            kill_reason = self.watch_responses() => Some(kill_reason),
        };
        self.child.kill();
        let ending = self.child.ended().await;
        // Its last answers may still be unread, so the socket is read to its end.
        if !traffic.is_finished() {
            tokio::time::timeout(EXIT_LIMIT, &mut traffic).await.ok();
        }
        let cause = match kill_reason {
            Some(reason) => reason,
            None => match (ending, self.link.shared_file.uncaught_exception()) {
                (Ending::Exited(_), Some(exception)) => exception,
                (ending, _) => format!("its worker {ending}"),
            },
        };
        self.link.end(cause);
    }

    /// Returns, with the reason to kill it, once the worker has stopped responding.
    ///
    /// This catches an endless loop in a tool, a timer or an event handler, none of which has a deadline.
    async fn watch_responses(&self) -> String {
        loop {
            tokio::time::sleep(PING_INTERVAL).await;
            let mut ping = std::pin::pin!(self.link.call("ping", Payload::default()));
            let (mut signs_before, mut since) = (self.link.signs_of_life(), Instant::now());
            while tokio::time::timeout(CHECK_INTERVAL, &mut ping).await.is_err() {
                let limit =
                    self.link.plugins.lock().values().map(|ctx| ctx.settings().deadline()).max().unwrap_or(DEADLINE);
                if self.link.signs_of_life() != signs_before {
                    signs_before = self.link.signs_of_life();
                    since = Instant::now();
                } else if since.elapsed() > limit.max(PING_INTERVAL) {
                    return format!("its worker did not respond for {:?}, and was killed", limit.max(PING_INTERVAL));
                }
            }
        }
    }
}
