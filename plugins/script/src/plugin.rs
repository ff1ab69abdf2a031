//! One version of a script, as a plugin.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use hookyard_kernel::Result;
use hookyard_kernel::plugin::{DEADLINE, Inspection, Plugin};
use hookyard_kernel::wire::Payload;
use hookyard_sessions::Context;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::Scripts;
use crate::messages::{ImportRequest, Imported, Sources};
use crate::pool::Worker;

/// How long a worker gets to exit after SIGTERM.
const SIGTERM_LIMIT: Duration = Duration::from_secs(2);

/// A script to import, and how to run it.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// The file to import.
    pub entry: PathBuf,
    /// What to call it until its id is known.
    pub name: String,
    /// The worker that it shares with others of that name. Without one, it gets a process of its own.
    pub worker: Option<String>,
    /// Its worker is killed if it and its children have more resident memory than this.
    pub memory_mb: u64,
    /// How long importing it may take, if not the usual minute.
    pub deadline: Option<Duration>,
}

/// Why a script could not be imported.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ImportError {
    /// What went wrong, with the file and line where there is one.
    pub cause: String,
    /// The local files that had been read by then. A change to one may mend it.
    pub files: Vec<PathBuf>,
}

/// A script that has been imported. Restarts run the same text, whatever has happened to its files since.
pub struct ScriptPlugin {
    scripts: Scripts,
    script: Script,
    imported: Imported,
    import_time: Duration,
    /// A worker in which it is imported and not yet set up.
    prepared: Mutex<Option<LoadedScript>>,
    running: Mutex<Weak<Worker>>,
    /// What its last instance printed, which is what explains a crash.
    earlier_output: Arc<Mutex<Vec<String>>>,
}

/// A script that is imported in a worker.
struct LoadedScript {
    worker: Arc<Worker>,
    /// The number by which the worker knows it.
    number: u32,
}

impl ScriptPlugin {
    pub(crate) async fn import(scripts: Scripts, script: Script) -> Result<Self, ImportError> {
        let began = Instant::now();
        let (loaded, imported) = LoadedScript::load(&scripts, &script, &Sources::new()).await?;
        Ok(Self {
            scripts,
            script,
            imported,
            import_time: began.elapsed(),
            prepared: Some(loaded).into(),
            running: Mutex::default(),
            earlier_output: Arc::default(),
        })
    }

    /// The id that the script declares.
    pub fn id(&self) -> &str {
        &self.imported.id
    }

    /// `effect`, `promise` or `v1`.
    pub fn flavour(&self) -> &str {
        &self.imported.flavour
    }

    /// What it was imported as.
    pub fn script(&self) -> &Script {
        &self.script
    }

    /// Its local files, each with the text that it had.
    pub fn sources(&self) -> &BTreeMap<PathBuf, String> {
        &self.imported.sources
    }

    /// Whether its local files still have that text.
    pub fn is_current(&self) -> bool {
        self.sources()
            .iter()
            .all(|(path, text)| std::fs::read(path).is_ok_and(|now| String::from_utf8_lossy(&now) == *text))
    }

    /// Ends the worker that waits for its setup, for a plugin that will not be run.
    pub fn release(&self) {
        self.prepared.lock().take();
    }
}

impl LoadedScript {
    fn new(worker: Arc<Worker>, number: u32) -> Self {
        worker.scripts.fetch_add(1, Relaxed);
        Self { worker, number }
    }

    /// Imports the script in the worker that its settings name, or else in a new one.
    async fn load(scripts: &Scripts, script: &Script, pinned: &Sources) -> Result<(Self, Imported), ImportError> {
        match Self::load_in(scripts, script, pinned, false).await {
            // Another plugin may have ended the shared worker. In a worker of its own, a failure is surely this one's.
            Err(error) if script.worker.is_some() && error.files.is_empty() => {
                Self::load_in(scripts, script, pinned, true).await
            }
            outcome => outcome,
        }
    }

    async fn load_in(
        scripts: &Scripts,
        script: &Script,
        pinned: &Sources,
        alone: bool,
    ) -> Result<(Self, Imported), ImportError> {
        let fail = |cause: String| ImportError { cause, files: Vec::new() };
        let provided = scripts.toolchain().restore(&script.entry).await.map_err(|error| fail(error.to_string()))?;
        let (worker, number) =
            scripts.worker_for(script, &provided, alone).map_err(|error| fail(format!("cannot start Bun: {error}")))?;
        let loaded = Self::new(worker.clone(), number);
        let (link, is_shared) = (&worker.process.link, script.worker.is_some() && !alone);
        let input =
            ImportRequest { host: scripts.greeting(), entry: &script.entry, name: &script.name, pinned, is_shared };
        let import =
            async { link.call(&format!("import {number}"), Payload::plain(&input)?).await?.decode::<Imported>() };
        // Starting a process is not the plugin's doing, so a short deadline does not cut it short.
        let limit = script.deadline.map_or(DEADLINE, |deadline| deadline.max(Duration::from_secs(10)));
        let imported = match tokio::time::timeout(limit, import).await {
            Ok(Ok(imported)) => imported,
            Ok(Err(error)) => {
                let files = error.data().and_then(|files| Vec::deserialize(files).ok()).unwrap_or_default();
                let mut lines = vec![error.message().to_owned()];
                if link.is_broken() {
                    lines.extend(worker.process.child.output().last());
                }
                return Err(ImportError { cause: lines.join("\n"), files });
            }
            Err(_) => {
                // It may be in an endless loop, which would also block the other plugins in this worker.
                let cause = format!("importing it did not finish within {limit:?}");
                link.request_kill(cause.clone());
                link.ended().await;
                return Err(fail(cause));
            }
        };
        if !is_shared {
            worker.process.child.output().rename(&imported.id);
        }
        Ok((loaded, imported))
    }
}

impl Drop for LoadedScript {
    fn drop(&mut self) {
        self.worker.scripts.fetch_sub(1, Relaxed);
    }
}

/// A script that has been set up. Dropping this has any other plugins in its worker move to a new one.
struct RunningScript {
    loaded: LoadedScript,
    earlier_output: Arc<Mutex<Vec<String>>>,
}

impl Drop for RunningScript {
    fn drop(&mut self) {
        let LoadedScript { worker, number } = &self.loaded;
        *self.earlier_output.lock() = worker.process.child.output().last();
        worker.is_retired.store(true, Relaxed);
        let mut plugins = worker.process.link.plugins.lock();
        plugins.remove(number);
        plugins.values().for_each(|neighbour| neighbour.request_restart());
    }
}

impl RunningScript {
    /// Leaves the worker, and ends it unless another script is still there.
    async fn end(self, grace: Duration) -> Result<()> {
        let worker = self.loaded.worker.clone();
        drop(self);
        if worker.scripts.load(Relaxed) > 0 {
            return Ok(());
        }
        // The wait must be over before the supervisor abandons this finalizer.
        worker.process.end(SIGTERM_LIMIT.min(grace / 2)).await
    }
}

impl Plugin<Context> for ScriptPlugin {
    async fn prepare(&self) -> Result<()> {
        if self.prepared.lock().as_ref().is_none_or(|loaded| loaded.worker.process.link.is_broken()) {
            let (loaded, _) = LoadedScript::load(&self.scripts, &self.script, &self.imported.sources).await?;
            *self.prepared.lock() = Some(loaded);
        }
        Ok(())
    }

    async fn setup(&self, ctx: Context) -> Result<()> {
        let loaded = self.prepared.lock().take().context("it has no worker")?;
        let (link, number) = (loaded.worker.process.link.clone(), loaded.number);
        *self.running.lock() = Arc::downgrade(&loaded.worker);
        link.plugins.lock().insert(number, ctx.clone());
        let running = RunningScript { loaded, earlier_output: self.earlier_output.clone() };
        // Finalizers run in reverse order, so this one follows the script's own, even if those are abandoned.
        ctx.defer(running.end(ctx.settings().supervision.grace));
        let stopping = link.clone();
        ctx.defer(async move {
            let link = stopping;
            match link.call(&format!("stop {number}"), Payload::default()).await {
                Err(error) if !link.is_broken() => Err(error.into()),
                _ => Ok(()),
            }
        });
        let set_up = link.call(&format!("setup {number}"), Payload::plain(&ctx.settings().options)?).await;
        set_up.map(drop).map_err(|error| anyhow!("{}", error.message()))
    }

    fn inspect(&self) -> Inspection {
        let mut inspection = Inspection {
            flavour: self.imported.flavour.clone(),
            import_ms: Some(self.import_time.as_secs_f64() * 1e3),
            output: self.earlier_output.lock().clone(),
            ..Inspection::default()
        };
        if let Some(worker) = self.running.lock().upgrade() {
            worker.process.inspect(&mut inspection);
            inspection.output.extend(worker.process.child.output().last());
        }
        inspection
    }
}
