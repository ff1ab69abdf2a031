//! Importing the plugins that a config lists. Each import runs on its own, so one that hangs holds up no other.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::Location;
use hookyard_script::install::Package;

use super::kind::{ImportFailure, ImportedPlugin, PluginKind, Wanted};
use super::scripts::ScriptKind;
use crate::Builder;
use crate::config::{Config, Origin, PluginEntry};

/// Tells one entry of the config from the others, even if a folder's entry point changes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Path(PathBuf),
    Package(String),
}

/// The imports of all entries: those that are done, and those under way.
pub(super) struct Imports {
    scripts: Arc<dyn PluginKind>,
    outcomes: HashMap<Key, Outcome>,
    under_way: HashMap<Key, Attempt>,
}

/// What came of importing one entry of the config.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    pub package: Option<Package>,
    /// The newest version that could be imported.
    pub plugin: Option<Arc<dyn ImportedPlugin>>,
    /// Why the version on disk could not.
    pub failure: Option<ImportFailure>,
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
        let scripts = Arc::new(ScriptKind::new(builder, location));
        Self { scripts, outcomes: HashMap::new(), under_way: HashMap::new() }
    }

    fn kind_of(&self, entry: &PluginEntry) -> Arc<dyn PluginKind> {
        match entry.origin {
            Origin::Local { .. } | Origin::Package { .. } => self.scripts.clone(),
        }
    }

    /// The kind of each entry that can be imported.
    pub fn kinds_in(&self, config: &Config) -> Vec<Arc<dyn PluginKind>> {
        config.to_import().filter(|entry| entry.fault.is_none()).map(|entry| self.kind_of(entry)).collect()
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
        let future = last.refresh(self.kind_of(entry), entry.clone(), config.clone()).boxed();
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
        self.plugin.as_deref().map(ImportedPlugin::id)
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let imported = self.plugin.iter().flat_map(|plugin| plugin.files());
        imported.chain(self.failure.iter().flat_map(|failure| &failure.files))
    }

    /// Whether a new import of `entry` would give the plugin that is here.
    fn is_current(&self, entry: &PluginEntry, config: &Config) -> bool {
        let Some(plugin) = &self.plugin else { return false };
        plugin.is_current(Wanted { entry, package: self.package.as_ref(), config })
    }

    /// Gives the outcome that follows this one. After a failure it still has the last plugin.
    async fn refresh(mut self, kind: Arc<dyn PluginKind>, entry: PluginEntry, config: Arc<Config>) -> Self {
        self.failure = self.import(&*kind, &entry, &config).await.err();
        self
    }

    async fn import(
        &mut self,
        kind: &dyn PluginKind,
        entry: &PluginEntry,
        config: &Config,
    ) -> Result<(), ImportFailure> {
        self.package = kind.package(entry).await?;
        if !self.is_current(entry, config) {
            let wanted = Wanted { entry, package: self.package.as_ref(), config };
            self.plugin = Some(kind.import(wanted, self.id()).await?);
        }
        Ok(())
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let cause = |outcome: &Self| outcome.failure.as_ref().map(|failure| failure.cause.clone());
        let address = |outcome: &Self| outcome.plugin.as_ref().map(|plugin| Arc::as_ptr(plugin).addr());
        address(self) == address(other) && cause(self) == cause(other)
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
