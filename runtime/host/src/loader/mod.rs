//! From a project's files to the list of plugins that the supervisor is to run.

mod ids;
mod import;
mod kind;
mod plan;
mod refused;
mod scripts;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use hookyard_api::Location;
use hookyard_sessions::plugin::Spec;

use crate::config::{Config, ConfigError, ConfigFiles};
use crate::{Builder, StartError, builtin};
use ids::Ids;
use import::Imports;
pub(crate) use plan::Plan;
use refused::Refused;

pub(crate) struct Loader {
    builder: Arc<Builder>,
    /// This and `config` are `None` for a runtime without a project.
    files: Option<ConfigFiles>,
    /// The last good config.
    config: Option<Arc<Config>>,
    /// The config on disk, if it has a mistake.
    refused: Option<Refused>,
    built_in: BuiltIn,
    imports: Imports,
    ids: Ids,
}

/// The built-in plugins for the last good config, which stand before and after the user's.
#[derive(Default)]
struct BuiltIn {
    before: Vec<Spec>,
    after: Vec<Spec>,
}

/// What reading the config again has found.
#[derive(Default)]
pub(crate) struct Changes {
    /// A config file says something else than before.
    pub documents: bool,
    /// Permission rules, agents or policies differ, so there may be a new denial.
    pub rules: bool,
}

impl Loader {
    pub fn new(builder: Builder, location: Location, project: Option<(ConfigFiles, Config)>) -> Self {
        let builder = Arc::new(builder);
        let (files, config) = project.unzip();
        Self {
            imports: Imports::new(builder.clone(), location),
            builder,
            files,
            config: config.map(Arc::new),
            refused: None,
            built_in: BuiltIn::default(),
            ids: Ids::default(),
        }
    }

    /// Imports every plugin, in parallel, and gives the first list.
    pub async fn first_plan(&mut self) -> Result<Plan, StartError> {
        self.built_in = BuiltIn::new(self.config.as_deref(), &self.builder)?;
        if let Some(config) = &self.config {
            for kind in self.imports.kinds_in(config) {
                kind.install().await?;
            }
        }
        self.begin_imports();
        while !self.imports.is_idle() {
            self.imports.finish_one().await;
        }
        Ok(self.plan())
    }

    /// Reads the config again. If it has a mistake, the last good one stays.
    pub fn read_config(&mut self) -> Changes {
        let (Some(files), Some(old)) = (&mut self.files, &self.config) else { return Changes::default() };
        let reading = files.read();
        let rules = !refused::plugins_with_new_rules(&reading, old).is_empty();
        let built_in = match &reading.error {
            Some(error) => Err(error.clone()),
            None => BuiltIn::new(Some(&reading.config), &self.builder),
        };
        match built_in {
            Ok(built_in) => {
                let documents = document_texts(old) != document_texts(&reading.config);
                self.built_in = built_in;
                self.config = Some(Arc::new(reading.config));
                self.refused = None;
                Changes { documents, rules }
            }
            Err(error) => {
                self.refused = Some(Refused::new(error, &reading, old));
                Changes { documents: false, rules }
            }
        }
    }

    /// Begins to import whatever is new, has changed or has failed.
    ///
    /// Nothing is imported while the config has a mistake, since the new code may need the new config.
    pub fn begin_imports(&mut self) {
        if let (Some(files), Some(config), None) = (&self.files, &self.config, &self.refused) {
            self.imports.begin(config, &files.absent());
        }
    }

    /// Runs the imports until one ends, and says whether that brought anything new. Cancelling this loses nothing.
    pub async fn finish_import(&mut self) -> bool {
        self.imports.finish_one().await
    }

    /// When the latest import of new code began, among those under way.
    pub fn latest_import_start(&self) -> Option<Instant> {
        self.imports.latest_start()
    }

    /// Whether no import is under way, and no file is waiting to count as removed.
    pub fn is_settled(&self) -> bool {
        self.imports.is_idle() && self.next_removal().is_none()
    }

    /// When the first file that is gone or empty will count as removed.
    pub fn next_removal(&self) -> Option<Instant> {
        self.files.as_ref()?.next_removal()
    }

    /// Notes that something happened at `path`. An absence there was not without a break.
    pub fn note_change(&mut self, path: &Path) {
        if let Some(files) = &mut self.files {
            files.note_change(path);
        }
    }

    /// The config on disk, if it has a mistake.
    pub fn refused(&self) -> Option<&Refused> {
        self.refused.as_ref()
    }

    pub fn has_failed_import(&self) -> bool {
        self.imports.has_failure()
    }

    /// Whether changes to the files are to be followed without being asked.
    pub fn watches(&self) -> bool {
        self.builder.watches && self.files.is_some()
    }

    /// The paths whose change calls for another reading.
    pub fn watched(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.imports.files().cloned().collect();
        if let Some(config) = &self.config {
            paths.extend(config.watched());
        }
        if let Some(files) = &self.files {
            paths.extend(files.absent().into_iter().map(Path::to_owned));
        }
        if let Some(refused) = &self.refused {
            paths.extend(refused.watched.iter().cloned());
        }
        paths.sort();
        paths.dedup();
        paths
    }
}

impl BuiltIn {
    fn new(config: Option<&Config>, builder: &Builder) -> Result<Self, ConfigError> {
        Ok(Self { before: builtin::before(config, builder)?, after: builtin::after(config, builder)? })
    }
}

/// Documents are compared as text, because the order of their keys can matter.
fn document_texts(config: &Config) -> Vec<String> {
    config.documents.iter().map(|document| serde_json::json!(document.value).to_string()).collect()
}
