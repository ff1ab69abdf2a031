//! Reading one project's config again and again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use hookyard_kernel::Object;

use super::memory::{Memory, REMOVAL_DELAY};
use super::reader::Reader;
use super::{Config, ConfigError, Environment};

/// The config files of one project, with what each held when it was last seen.
pub(crate) struct ConfigFiles {
    directory: PathBuf,
    environment: Environment,
    memory: Memory,
}

/// What one reading of the files found.
pub(crate) struct Reading {
    /// What could be read. It is the whole config only if there is no error.
    pub config: Config,
    /// The first mistake.
    pub error: Option<ConfigError>,
    /// The files of which nothing could be read.
    unreadable: Vec<PathBuf>,
}

impl ConfigFiles {
    pub fn new(directory: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        let directory = open_project(directory)?;
        Ok(Self { directory, environment: environment.clone(), memory: Memory::default() })
    }

    /// Reads the files. It goes on after a mistake, so that the caller can tell what the other files say.
    pub fn read(&mut self) -> Reading {
        let mut reader = Reader::new(&self.directory, &self.environment, &mut self.memory);
        if let Err(error) = open_project(&self.directory) {
            reader.errors.push(error);
        }
        let config = Config::read(&mut reader);
        let Reader { errors, unreadable, .. } = reader;
        self.memory.finish_reading(errors.is_empty());
        let error = errors.into_iter().next().map(|error| error.watching(config.watched()));
        Reading { config, error, unreadable }
    }

    /// Reads the files, and fails at any mistake.
    pub fn load(&mut self) -> Result<Config, ConfigError> {
        let reading = self.read();
        match reading.error {
            Some(error) => Err(error),
            None => Ok(reading.config),
        }
    }

    /// The files that were gone or empty at the last reading, and still count with their last content.
    pub fn absent(&self) -> Vec<&Path> {
        let mut paths: Vec<_> = self.memory.absences().map(|(path, _)| path.as_path()).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// When the first of the absent files will count as removed.
    pub fn next_removal(&self) -> Option<Instant> {
        self.memory.absences().map(|(_, since)| *since + REMOVAL_DELAY).min()
    }

    /// Notes that something happened at `path`. An absence there was not without a break.
    pub fn note_change(&mut self, path: &Path) {
        self.memory.restart_wait(path);
    }
}

impl Reading {
    /// Whether a file that could be read, or that was removed, says something else than in `old` at these JSON pointers.
    pub fn differs_from(&self, old: &Config, pointers: &[String]) -> bool {
        let mut before = excerpts(old, pointers);
        before.retain(|path, _| !self.unreadable.iter().any(|unreadable| path.starts_with(unreadable)));
        before != excerpts(&self.config, pointers)
    }
}

/// What each file says at these JSON pointers. It is compared as text, because the order of rules matters.
fn excerpts<'a>(config: &'a Config, pointers: &[String]) -> BTreeMap<&'a Path, String> {
    let documents = config.documents.iter().map(|document| (&document.path, &document.value));
    let markdown = config.markdown.iter().map(|file| (&file.path, &file.fields));
    let mut excerpts = BTreeMap::new();
    for (path, fields) in documents.chain(markdown) {
        let whole = serde_json::Value::Object(fields.clone());
        let mut excerpt = Object::new();
        for pointer in pointers {
            if let Some(value) = whole.pointer(pointer) {
                excerpt.insert(pointer.clone(), value.clone());
            }
        }
        if !excerpt.is_empty() {
            excerpts.insert(path.as_path(), serde_json::Value::Object(excerpt).to_string());
        }
    }
    excerpts
}

fn open_project(directory: &Path) -> Result<PathBuf, ConfigError> {
    match directory.canonicalize() {
        Ok(directory) if directory.is_dir() => Ok(directory),
        Ok(_) => Err(ConfigError::new(directory, "the project must be a directory")),
        Err(cause) => Err(ConfigError::new(directory, format!("cannot open the project: {cause}"))),
    }
}
