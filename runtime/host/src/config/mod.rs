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
mod jsonc;
mod listing;
mod markdown;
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
pub use plugins::{Origin, PluginEntry};
pub use settings::{Durability, PluginSettings, Settings, StorageSettings};

use hookyard_actors::Object;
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
    /// What markdown files define, each with the number of documents that it takes precedence over.
    markdown: Vec<(usize, Object)>,
    switches: Switches,
    watched: Vec<PathBuf>,
}

impl Config {
    /// Reads the configuration of the project in `directory`.
    pub fn load(directory: &Path, env: &Environment) -> Result<Self, ConfigError> {
        let mut reader = Reader::new(env);
        Self::read(directory, &mut reader).map_err(|error| error.watching(reader.consulted()))
    }

    fn read(directory: &Path, reader: &mut Reader) -> Result<Self, ConfigError> {
        let directory = match directory.canonicalize() {
            Ok(directory) if directory.is_dir() => directory,
            Ok(_) => return Err(ConfigError::new(directory, "the project must be a directory")),
            Err(cause) => return Err(ConfigError::new(directory, format!("cannot open the project: {cause}"))),
        };
        let documents = reader.documents(&directory)?;
        let settings = match reader.document(&directory.join(settings::FILE))? {
            Some(document) => Settings::read(&document, &directory)?,
            None => Settings::default(),
        };

        let mut folders = reader.folders(&directory);
        let mut list = PluginList::default();
        let (mut ignored, mut markdown) = (Vec::new(), Vec::new());
        for folder in &folders {
            let beneath = reader.outranked_by(folder, &documents);
            markdown.extend(markdown::scan(folder, reader)?.into_iter().map(|defined| (beneath, defined)));
            let found = discovery::scan(folder, &directory, reader)?;
            found.plugins.into_iter().for_each(|plugin| list.add(plugin));
            ignored.extend(found.ignored);
        }
        for document in &documents {
            listing::read(document, reader, &mut list)?;
        }
        let (plugins, switches) = list.finish();
        ignored.retain(|file| !plugins.iter().any(|plugin| plugin.origin.overlaps(&file.path)));
        folders.retain(|folder| folder.is_dir());

        let (environment, watched) = (reader.env.clone(), reader.consulted());
        Ok(Self { directory, documents, folders, plugins, ignored, settings, environment, markdown, switches, watched })
    }

    /// The fields of the documents and, in the same form, what markdown files define. Later ones take precedence.
    pub fn layers(&self) -> impl Iterator<Item = &Object> {
        (0..=self.documents.len()).flat_map(|at| {
            let defined = self.markdown.iter().filter(move |(beneath, _)| *beneath == at).map(|(_, defined)| defined);
            defined.chain(self.documents.get(at).map(|document| &document.value))
        })
    }

    /// Which of [`plugins`](Self::plugins) are on, given the id that each turned out to have.
    pub fn enabled(&self, ids: &[Option<&str>]) -> Vec<bool> {
        self.switches.apply(&self.plugins, ids)
    }

    /// Which of [`plugins`](Self::plugins) have to be imported. The others are off whatever their id is.
    pub fn needs_import(&self) -> Vec<bool> {
        self.enabled(&[])
    }

    /// Whether the built-in plugin with this id is left on.
    pub fn keeps_built_in(&self, id: &str) -> bool {
        self.switches.keep_built_in(id)
    }

    /// What in the files has no effect, given the ids of all plugins.
    pub fn problems(&self, ids: &[&str]) -> Vec<String> {
        let switches = self.switches.unmatched(&self.plugins, ids).into_iter();
        let settings = self.settings.unmatched(ids, &self.plugins).into_iter();
        (switches.map(|id| format!("the config turns \"{id}\" back on, but no plugin has that id")))
            .chain(
                settings.map(|key| {
                    format!("{} has settings for \"{key}\", which is no plugin's id or source", settings::FILE)
                }),
            )
            .chain(self.ignored.iter().map(|file| format!("{} is not loaded: {}", file.path.display(), file.why)))
            .collect()
    }

    /// The files, existing or not, and the plugin folders whose change calls for a new [`load`](Self::load).
    pub fn watched(&self) -> Vec<PathBuf> {
        self.watched.clone()
    }
}
