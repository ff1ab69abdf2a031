//! A project's configuration: OpenCode's config files, the plugins that they name or that sit in plugin folders, and
//! `hookyard.jsonc`.
//!
//! Loading reads files and nothing else: it imports no code and fetches no package.

mod discovery;
mod document;
mod entry_point;
mod environment;
mod error;
mod extension;
mod files;
mod jsonc;
mod listing;
mod locations;
mod markdown;
mod memory;
mod ownership;
mod plugins;
mod reader;
mod settings;
mod switches;

use std::path::{Path, PathBuf};

pub use discovery::Ignored;
pub use document::Document;
pub use entry_point::{EntryPointError, entry_point};
pub use environment::Environment;
pub use error::{ConfigError, Position};
pub(crate) use extension::Provided;
pub use plugins::{Origin, PluginEntry};
pub use settings::{Durability, PluginSettings, Settings, StorageSettings};

pub(crate) use files::{ConfigFiles, Reading};
pub(crate) use settings::FILE as SETTINGS_FILE;

use hookyard_kernel::Object;
use plugins::PluginList;
use reader::Reader;
use switches::Switches;

/// Everything that the files of one project say.
#[derive(Debug, Clone)]
pub struct Config {
    /// The project's directory, absolute and with links resolved.
    pub directory: PathBuf,
    /// Every OpenCode config that was found. Later ones take precedence.
    pub documents: Vec<Document>,
    /// The config folders that exist: the global one, then each `.opencode`, outermost first.
    pub folders: Vec<PathBuf>,
    /// The discovered plugins, then the configured ones, including those that are [turned off](Self::enabled).
    pub plugins: Vec<PluginEntry>,
    /// What looks like a plugin in a plugin folder, but will not be loaded.
    pub ignored: Vec<Ignored>,
    /// The content of `hookyard.jsonc`.
    pub settings: Settings,
    /// The variables that it was read under.
    pub environment: Environment,
    markdown: Vec<markdown::Definition>,
    /// What was found to have no effect while the files were read.
    problems: Vec<String>,
    switches: Switches,
    watched: Vec<PathBuf>,
}

impl Config {
    /// Reads the configuration of the project in `directory`.
    pub fn load(directory: &Path, env: &Environment) -> Result<Self, ConfigError> {
        ConfigFiles::new(directory, env)?.load()
    }

    /// Reads what can be read, and leaves the mistakes in `reader`.
    fn read(reader: &mut Reader) -> Self {
        let documents = reader.documents();
        let settings = reader.settings();

        let mut list = PluginList::default();
        let (mut folders, mut ignored, mut markdown) = (Vec::new(), Vec::new(), Vec::new());
        for folder in reader.folders() {
            markdown.extend(markdown::scan(&folder, reader.outranked_by(&folder, &documents), reader));
            let found = discovery::scan(&folder, reader);
            for plugin in found.plugins {
                list.add(plugin);
            }
            ignored.extend(found.ignored);
            if reader.may_open(&folder) && folder.is_dir() {
                folders.push(folder);
            }
        }
        for document in &documents {
            if let Err(error) = listing::read(document, reader, &mut list) {
                reader.errors.push(error);
            }
        }
        let problems = reader.problems.drain(..).chain(list.problems.drain(..)).collect();
        let (plugins, switches) = list.finish();
        ignored.retain(|file| !plugins.iter().any(|plugin| plugin.origin.overlaps(&file.path)));

        Self {
            directory: reader.project.to_owned(),
            documents,
            folders,
            plugins,
            ignored,
            settings,
            environment: reader.env.clone(),
            markdown,
            problems,
            switches,
            watched: reader.consulted(),
        }
    }

    /// The fields of the documents and, in the same form, what markdown files define. Later ones take precedence.
    pub fn layers(&self) -> impl Iterator<Item = &Object> {
        let mut layers = Vec::new();
        for index in 0..=self.documents.len() {
            layers.extend(self.markdown.iter().filter(|file| file.outranks == index).map(|file| &file.fields));
            if let Some(document) = self.documents.get(index) {
                layers.push(&document.value);
            }
        }
        layers.into_iter()
    }

    /// Which of [`plugins`](Self::plugins) are on, given the id that each turned out to have.
    pub fn enabled(&self, ids: &[Option<&str>]) -> Vec<bool> {
        self.switches.apply(&self.plugins, ids)
    }

    /// Which of [`plugins`](Self::plugins) have to be imported. The others are off whatever their id is.
    pub fn needs_import(&self) -> Vec<bool> {
        self.enabled(&[])
    }

    /// The plugins that [have to be imported](Self::needs_import).
    pub(crate) fn to_import(&self) -> impl Iterator<Item = &PluginEntry> {
        self.plugins.iter().zip(self.needs_import()).filter(|(_, is_needed)| *is_needed).map(|(entry, _)| entry)
    }

    /// Whether the built-in plugin with this id is left on.
    pub fn keeps_built_in(&self, id: &str) -> bool {
        self.switches.keep_built_in(id)
    }

    /// What in the files has no effect, given the ids of all plugins.
    pub fn problems(&self, ids: &[&str]) -> Vec<String> {
        let mut problems = self.problems.clone();
        for id in self.switches.unmatched(&self.plugins, ids) {
            problems.push(format!("the config turns \"{id}\" back on, but no plugin has that id"));
        }
        for key in self.settings.unmatched(ids, &self.plugins) {
            if !self.is_turned_off(key) && !self.must_exist(key) {
                problems.push(format!("{SETTINGS_FILE} has settings for \"{key}\", which is no plugin's id or source"));
            }
        }
        for file in &self.ignored {
            problems.push(format!("{} is not loaded: {}", file.path.display(), file.why));
        }
        problems
    }

    /// The plugins that `hookyard.jsonc` requires and that are not there, given the ids of all plugins.
    pub(crate) fn missing_plugins(&self, ids: &[&str]) -> Vec<&str> {
        let mut keys = self.settings.unmatched(ids, &self.plugins);
        keys.retain(|key| !self.is_turned_off(key) && self.must_exist(key));
        keys
    }

    /// Built-in plugins come and go with the config, so naming one does not require it.
    fn must_exist(&self, key: &str) -> bool {
        !key.starts_with("hookyard.") && !self.settings.plugin(Some(key), None).optional
    }

    /// Whether the config turns off the plugin that a key of `hookyard.jsonc` names.
    fn is_turned_off(&self, key: &str) -> bool {
        if self.switches.turn_off(key, &path_clean::clean(self.directory.join(key))) {
            return true;
        }
        // A plugin that is turned off by its source is not imported, so its file's name has to stand for its id.
        self.plugins.iter().zip(self.needs_import()).any(|(entry, is_needed)| !is_needed && entry.has_file_name(key))
    }

    /// The files, existing or not, and the plugin folders whose change calls for a new [`load`](Self::load).
    pub fn watched(&self) -> Vec<PathBuf> {
        self.watched.clone()
    }
}
