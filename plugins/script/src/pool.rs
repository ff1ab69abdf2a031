//! Finding a worker for a plugin: a new process, or the one that it shares with others.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use hookyard_actors::Location;
use hookyard_actors::operation::Operation;
use hookyard_actors::wire::{MARKER, MAX_BYTES};
use include_dir::{Dir, include_dir};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::frame::VERSION;
use crate::install::{InstallError, Toolchain};
use crate::process::Process;
use crate::{ImportError, Script, ScriptPlugin};

static SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/worker");

/// Starts the workers of one project.
#[derive(Clone)]
pub struct Scripts(Arc<Pool>);

struct Pool {
    toolchain: Toolchain,
    bundle: PathBuf,
    location: Location,
    shared: Mutex<HashMap<String, Weak<Worker>>>,
}

pub(crate) struct Worker {
    pub process: Process,
    /// The files imported here. A plugin's number is its place in this list, counted from 1.
    entries: Mutex<Vec<PathBuf>>,
    /// A plugin has stopped here, and may have left timers or children. The process ends once the others have moved.
    pub is_spent: AtomicBool,
}

impl Scripts {
    /// Bundles the worker's source into the cache, unless that has been done.
    pub async fn new(toolchain: Toolchain, location: Location) -> Result<Self, InstallError> {
        let (mut files, mut folders) = (Vec::new(), vec![&SOURCE]);
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            files.extend(folder.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?))));
        }
        files.sort_unstable();
        let bundle = toolchain.bundle("worker", &files, "main.ts").await?;
        Ok(Self(Arc::new(Pool { toolchain, bundle, location, shared: Mutex::default() })))
    }

    /// Bun and the packages that the host supplies.
    pub fn toolchain(&self) -> &Toolchain {
        &self.0.toolchain
    }

    /// Imports a script in a worker, without running its setup. Cancelling this ends the worker.
    pub async fn import(&self, script: Script) -> Result<ScriptPlugin, ImportError> {
        ScriptPlugin::import(self.clone(), script).await
    }

    /// A worker in which the script has not been imported yet, and its number there.
    pub(crate) fn seat(&self, script: &Script, alone: bool) -> std::io::Result<(Arc<Worker>, u32)> {
        let start = |name: &str| {
            let process = Process::start(&self.0.toolchain, &self.0.bundle, &self.0.location.directory, name)?;
            Ok::<_, std::io::Error>(Arc::new(Worker {
                process,
                entries: Mutex::default(),
                is_spent: AtomicBool::new(false),
            }))
        };
        let mut shared = self.0.shared.lock();
        let worker = match script.worker.as_ref().filter(|_| !alone) {
            None => start(&script.name)?,
            Some(name) => {
                let has_room = |worker: &Arc<Worker>| {
                    !(worker.is_spent.load(Relaxed)
                        || worker.process.link.is_broken()
                        || worker.entries.lock().contains(&script.entry))
                };
                let worker =
                    shared.get(name).and_then(Weak::upgrade).filter(has_room).map_or_else(|| start(name), Ok)?;
                shared.insert(name.clone(), Arc::downgrade(&worker));
                worker
            }
        };
        worker.process.memory_limit.fetch_max(script.memory_mb, Relaxed);
        worker.entries.lock().push(script.entry.clone());
        let number = worker.entries.lock().len() as u32;
        Ok((worker, number))
    }

    /// What a worker must know of the host. It comes with each import, the first of which is the handshake.
    pub(crate) fn greeting(&self) -> Value {
        json!({
            "protocol": VERSION,
            "marker": *MARKER,
            "maxBytes": MAX_BYTES,
            "app": { "name": "hookyard", "version": env!("CARGO_PKG_VERSION"), "channel": "stable" },
            "location": self.0.location,
            "operations": Operation::all().map(|operation| operation.name).collect::<Vec<_>>(),
            "provided": self.0.toolchain.provided,
        })
    }
}
