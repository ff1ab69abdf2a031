//! Importing the script plugins of a config. Each import runs on its own, so one that hangs holds up no other.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::Location;
use hookyard_script::install::Package;
use hookyard_script::{ImportError, Script, ScriptPlugin, Scripts};
use tokio::sync::OnceCell;

use crate::config::{Config, Origin, PluginEntry, entry_point};
use crate::{Builder, StartError};

/// Tells one entry of the config from the others, even if a folder's entry point changes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Path(PathBuf),
    Package(String),
}

/// The imports of all entries: those that are done, and those under way.
pub(super) struct Imports {
    importer: Arc<Importer>,
    outcomes: HashMap<Key, Outcome>,
    under_way: HashMap<Key, Attempt>,
}

/// What came of importing one entry of the config.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub package: Option<Package>,
    /// The newest version that could be imported.
    pub plugin: Option<Arc<ScriptPlugin>>,
    /// Why the version on disk could not.
    pub failure: Option<ImportError>,
}

/// An import under way. Dropping it ends its worker.
struct Attempt {
    future: BoxFuture<'static, Outcome>,
    inputs: Inputs,
    /// Since when the last outcome is known to be out of date. It is `None` if the attempt only checks that outcome.
    outdated_since: Option<Instant>,
}

/// What an import depends on, as far as that is known before it ends. If this changes, the import starts over.
#[derive(PartialEq)]
struct Inputs {
    origin: Origin,
    worker: Option<String>,
    memory_mb: u64,
    files: Vec<Option<Vec<u8>>>,
}

struct Importer {
    builder: Arc<Builder>,
    location: Location,
    /// Nothing is installed or started for a project without scripts.
    scripts: OnceCell<Scripts>,
}

impl Key {
    pub fn of(entry: &PluginEntry) -> Self {
        match &entry.origin {
            Origin::Local { path, .. } => Self::Path(path.clone()),
            Origin::Package { spec } => Self::Package(spec.clone()),
        }
    }
}

impl Imports {
    pub fn new(builder: Arc<Builder>, location: Location) -> Self {
        let importer = Arc::new(Importer { builder, location, scripts: OnceCell::new() });
        Self { importer, outcomes: HashMap::new(), under_way: HashMap::new() }
    }

    /// Installs what scripts need. Otherwise the first import does, and fails if it cannot.
    pub fn install(&self) -> impl Future<Output = Result<(), StartError>> + use<> {
        let importer = self.importer.clone();
        async move { importer.scripts().await.map(drop) }
    }

    /// Begins to import whatever is new, has changed or has failed. An `absent` plugin keeps its last outcome.
    pub fn begin(&mut self, config: &Arc<Config>, absent: &[&std::path::Path]) {
        let wanted: HashMap<_, _> = config.to_import().map(|entry| (Key::of(entry), entry)).collect();
        self.outcomes.retain(|key, _| wanted.contains_key(key));
        self.under_way.retain(|key, _| wanted.contains_key(key));
        for (key, entry) in wanted {
            let is_absent = matches!(&key, Key::Path(path) if absent.contains(&path.as_path()));
            if entry.fault.is_some() || (is_absent && self.outcomes.contains_key(&key)) {
                self.under_way.remove(&key);
            } else {
                self.begin_one(key, entry, config);
            }
        }
    }

    fn begin_one(&mut self, key: Key, entry: &PluginEntry, config: &Arc<Config>) {
        let last = self.outcomes.get(&key).cloned().unwrap_or_default();
        let is_outdated = last.failure.is_none() && !last.is_current(entry, config);
        // A package may have been updated in the cache, and the cause of a failure may be gone.
        let needs_check = last.failure.is_some() || matches!(key, Key::Package(_));
        if !is_outdated && !needs_check {
            self.under_way.remove(&key);
            return;
        }
        let inputs = Inputs::of(entry, config, &last);
        let earlier = self.under_way.get(&key);
        if earlier.is_some_and(|earlier| earlier.inputs == inputs) {
            return;
        }
        let since = earlier.and_then(|earlier| earlier.outdated_since).unwrap_or_else(Instant::now);
        let future = self.importer.clone().refresh(last, entry.clone(), config.clone()).boxed();
        self.under_way.insert(key, Attempt { future, inputs, outdated_since: is_outdated.then_some(since) });
    }

    /// Runs the imports until one ends, and says whether that brought anything new. Cancelling this loses nothing.
    pub async fn finish_one(&mut self) -> bool {
        let (key, outcome) = std::future::poll_fn(|context| {
            for (key, attempt) in &mut self.under_way {
                if let Poll::Ready(outcome) = attempt.future.poll_unpin(context) {
                    return Poll::Ready((key.clone(), outcome));
                }
            }
            Poll::Pending
        })
        .await;
        let was_outdated = self.under_way.remove(&key).is_some_and(|attempt| attempt.outdated_since.is_some());
        let is_same = self.outcomes.get(&key).is_some_and(|last| last.is_same_as(&outcome));
        self.outcomes.insert(key, outcome);
        was_outdated || !is_same
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }

    /// When the latest import of new code began, among those under way.
    pub fn latest_start(&self) -> Option<Instant> {
        self.under_way.values().filter_map(|attempt| attempt.outdated_since).max()
    }

    /// Whether new code of this entry is being imported.
    pub fn is_pending(&self, entry: &PluginEntry) -> bool {
        self.under_way.get(&Key::of(entry)).is_some_and(|attempt| attempt.outdated_since.is_some())
    }

    pub fn outcome(&self, entry: &PluginEntry) -> Option<&Outcome> {
        self.outcomes.get(&Key::of(entry))
    }

    pub fn has_failure(&self) -> bool {
        self.outcomes.values().any(|outcome| outcome.failure.is_some())
    }

    /// The local files that any import has read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.outcomes.values().flat_map(Outcome::files)
    }
}

impl Outcome {
    pub fn id(&self) -> Option<&str> {
        self.plugin.as_deref().map(ScriptPlugin::id)
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let imported = self.plugin.iter().flat_map(|plugin| plugin.sources().keys());
        imported.chain(self.failure.iter().flat_map(|failure| &failure.files))
    }

    /// Whether a new import of `entry` would give the plugin that is here.
    fn is_current(&self, entry: &PluginEntry, config: &Config) -> bool {
        let Some(plugin) = &self.plugin else { return false };
        let file = match &entry.origin {
            Origin::Local { entry, .. } => entry,
            Origin::Package { .. } => &plugin.script().entry,
        };
        runs_as(plugin, &script(file.clone(), entry, config, self.id())) && plugin.is_current()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let cause = |outcome: &Self| outcome.failure.as_ref().map(|failure| failure.cause.clone());
        self.plugin.as_ref().map(Arc::as_ptr) == other.plugin.as_ref().map(Arc::as_ptr) && cause(self) == cause(other)
    }
}

impl Inputs {
    fn of(entry: &PluginEntry, config: &Config, last: &Outcome) -> Self {
        let settings = config.settings.plugin(last.id(), Some(entry));
        let mut files: Vec<_> = last.files().map(|file| std::fs::read(file).ok()).collect();
        if let Origin::Local { entry, .. } = &entry.origin {
            files.push(std::fs::read(entry).ok());
        }
        Self { origin: entry.origin.clone(), worker: settings.worker, memory_mb: settings.memory_mb, files }
    }
}

impl Importer {
    async fn scripts(&self) -> Result<&Scripts, StartError> {
        self.scripts.get_or_try_init(|| self.builder.scripts(&self.location)).await
    }

    async fn refresh(self: Arc<Self>, mut last: Outcome, entry: PluginEntry, config: Arc<Config>) -> Outcome {
        match self.import(&mut last, &entry, &config).await {
            Ok(plugin) => Outcome { plugin: Some(plugin), failure: None, ..last },
            Err(failure) => Outcome { failure: Some(failure), ..last },
        }
    }

    async fn import(
        &self,
        last: &mut Outcome,
        entry: &PluginEntry,
        config: &Config,
    ) -> Result<Arc<ScriptPlugin>, ImportError> {
        let scripts = self.scripts().await.map_err(failure)?;
        let file = match &entry.origin {
            Origin::Local { entry, .. } => entry.clone(),
            Origin::Package { spec } => {
                let package =
                    scripts.toolchain().package(spec, false, &self.builder.progress).await.map_err(failure)?;
                entry_point(&last.package.insert(package).folder).map_err(failure)?
            }
        };
        let plugin = match &last.plugin {
            Some(plugin) if plugin.is_current() => plugin.clone(),
            _ => Arc::new(scripts.import(script(file.clone(), entry, config, last.id())).await?),
        };
        // The settings under its id are known only now, and may put it in another worker.
        let wanted = script(file, entry, config, Some(plugin.id()));
        if runs_as(&plugin, &wanted) {
            return Ok(plugin);
        }
        Ok(Arc::new(scripts.import(wanted).await?))
    }
}

fn script(file: PathBuf, entry: &PluginEntry, config: &Config, id: Option<&str>) -> Script {
    let settings = config.settings.plugin(id, Some(entry));
    let (worker, memory_mb, deadline) = (settings.worker, settings.memory_mb, settings.deadline);
    Script { entry: file, name: entry.written.clone(), worker, memory_mb, deadline }
}

/// Whether the plugin was imported from the wanted file into the wanted kind of worker. No other setting needs an import.
fn runs_as(plugin: &ScriptPlugin, wanted: &Script) -> bool {
    let actual = plugin.script();
    actual.entry == wanted.entry && actual.worker == wanted.worker && actual.memory_mb == wanted.memory_mb
}

fn failure(cause: impl ToString) -> ImportError {
    ImportError { cause: cause.to_string(), files: Vec::new() }
}
