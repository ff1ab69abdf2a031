//! Finding a worker for a plugin: a new process, or the one that it shares with others.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use hookyard_api::Location;
use hookyard_api::domains::tool::v1;
use hookyard_kernel::Registry;
use hookyard_kernel::wire::{MARKER, MAX_BYTES};
use include_dir::{Dir, include_dir};
use parking_lot::Mutex;

use crate::frame::VERSION;
use crate::install::{InstallError, Toolchain};
use crate::messages::{App, Greeting};
use crate::process::WorkerProcess;
use crate::{ImportError, Script, ScriptPlugin};

static SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/worker");

/// Starts the workers of one project.
#[derive(Clone)]
pub struct Scripts(Arc<Pool>);

struct Pool {
    toolchain: Toolchain,
    bundle: PathBuf,
    location: Location,
    operations: Vec<&'static str>,
    hooks: Vec<&'static str>,
    own_domains: Vec<&'static str>,
    shared: Mutex<HashMap<String, Weak<Worker>>>,
}

pub(crate) struct Worker {
    pub process: WorkerProcess,
    /// The files imported here. A plugin's number is its place in this list, counted from 1.
    entries: Mutex<Vec<PathBuf>>,
    /// It is set once a plugin has stopped here, since that one may have left timers or children behind. The worker then
    /// takes no new plugin, and ends when the others have moved.
    pub is_retired: AtomicBool,
    /// How many scripts are running here, or are waiting to.
    pub scripts: AtomicUsize,
}

impl Scripts {
    /// Bundles the worker's source into the cache, unless that has been done.
    ///
    /// `own` has what the embedding program adds to the built-in hooks, domains and operations.
    pub async fn new(toolchain: Toolchain, location: Location, own: &Registry) -> Result<Self, InstallError> {
        let (mut files, mut folders) = (Vec::new(), vec![&SOURCE]);
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            files.extend(folder.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?))));
        }
        files.sort_unstable();
        let bundle = toolchain.bundle("worker", &files, "main.ts").await?;
        let operations = hookyard_sessions::built_in_operations().into_keys().chain(own.operation_names()).collect();
        let hooks = hookyard_api::hook::built_in().all().chain(own.hooks().all()).map(|hook| hook.name()).collect();
        let own_domains = own.domain_names();
        Ok(Self(Arc::new(Pool {
            toolchain,
            bundle,
            location,
            operations,
            hooks,
            own_domains,
            shared: Mutex::default(),
        })))
    }

    /// Bun and the packages that the host supplies.
    pub fn toolchain(&self) -> &Toolchain {
        &self.0.toolchain
    }

    /// Imports a script in a worker, without running its setup. Cancelling this ends the worker.
    pub async fn import(&self, script: Script) -> Result<ScriptPlugin, ImportError> {
        ScriptPlugin::import(self.clone(), script).await
    }

    /// Gives a worker in which the script has not been imported yet, and the script's number there.
    ///
    /// With `alone`, that is a new worker even if the script's settings name a shared one. `provided` is what
    /// [`Toolchain::restore`] gave.
    pub(crate) fn worker_for(
        &self,
        script: &Script,
        provided: &Path,
        alone: bool,
    ) -> std::io::Result<(Arc<Worker>, u32)> {
        let mut shared = self.0.shared.lock();
        let worker = match &script.worker {
            Some(name) if !alone => {
                let worker = match shared.get(name).and_then(Weak::upgrade) {
                    Some(running) if running.can_import(script) => running,
                    _ => self.start_worker(name, provided)?,
                };
                shared.insert(name.clone(), Arc::downgrade(&worker));
                worker
            }
            _ => self.start_worker(&script.name, provided)?,
        };
        worker.process.child.allow_memory(script.memory_mb);
        worker.process.link.allow_memory(script.memory_mb);
        worker.entries.lock().push(script.entry.clone());
        let number = worker.entries.lock().len() as u32;
        Ok((worker, number))
    }

    fn start_worker(&self, name: &str, provided: &Path) -> std::io::Result<Arc<Worker>> {
        let process =
            WorkerProcess::start(&self.0.toolchain.bun, provided, &self.0.bundle, &self.0.location.directory, name)?;
        Ok(Arc::new(Worker {
            process,
            entries: Mutex::default(),
            is_retired: AtomicBool::new(false),
            scripts: AtomicUsize::new(0),
        }))
    }

    /// What a worker must know of the host. It is sent with each import, and the worker reads the first.
    pub(crate) fn greeting(&self) -> Greeting<'_> {
        Greeting {
            protocol: VERSION,
            marker: &MARKER,
            max_bytes: MAX_BYTES,
            app: App { name: "hookyard", version: env!("CARGO_PKG_VERSION"), channel: "stable" },
            location: &self.0.location,
            operations: &self.0.operations,
            hooks: &self.0.hooks,
            own_domains: &self.0.own_domains,
            provided: &self.0.toolchain.provided,
            v1_tools: v1::TOOLS,
        }
    }
}

impl Worker {
    /// Bun imports a file once in a process, so a new version of a script needs another worker.
    fn can_import(&self, script: &Script) -> bool {
        !self.is_retired.load(Relaxed) && !self.process.link.is_broken() && !self.entries.lock().contains(&script.entry)
    }
}
