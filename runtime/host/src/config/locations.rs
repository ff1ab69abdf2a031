//! Where config files and config folders are looked for, and which of them takes precedence.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::reader::Reader;
use super::{ConfigError, Document, Settings, settings};

const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const EXPLICIT: &str = "OPENCODE_CONFIG";
const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const SYSTEM_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };

impl Reader<'_> {
    /// The places where a config folder may be: the global one, then each `.opencode`, outermost first.
    pub fn folders(&self) -> IndexSet<PathBuf> {
        let dot_folders = self.project_folders().into_iter().map(|folder| folder.join(".opencode"));
        self.global_folder().into_iter().chain(dot_folders).collect()
    }

    /// Every OpenCode config, in rising precedence.
    pub fn documents(&mut self) -> Vec<Document> {
        let mut files = IndexSet::new();
        if let Some(global) = self.global_folder() {
            if self.env.get("OPENCODE_CONFIG_DIR").is_some() && !global.is_dir() {
                self.problems.insert(format!("OPENCODE_CONFIG_DIR names {}, which is no folder", global.display()));
            }
            files.extend(files_in(&global));
        }
        let explicit = self.explicit_file().unwrap_or_else(|message| {
            self.errors.push(ConfigError::new(EXPLICIT, message));
            None
        });
        files.extend(explicit.clone());
        for folder in self.project_folders().into_iter().chain(self.folders()) {
            files.extend(files_in(&folder));
        }

        let mut documents = Vec::new();
        for file in &files {
            match self.document(file) {
                Some(document) => documents.push(document),
                None if explicit.as_ref() == Some(file) && !file.exists() => {
                    self.errors.push(ConfigError::new(EXPLICIT, format!("{} does not exist", file.display())));
                }
                None => {}
            }
        }
        if let Some(text) = self.env.get(CONTENT) {
            documents.extend(self.parse(Path::new(CONTENT), self.project, text));
        }
        for file in files_in(Path::new(SYSTEM_FOLDER)) {
            documents.extend(self.document(&file));
        }
        documents
    }

    /// The content of `hookyard.jsonc`. It counts as project config, since it can make any guard optional.
    pub fn settings(&mut self) -> Settings {
        let path = self.project.join(settings::FILE);
        if !self.env.reads_project_config() {
            if path.exists() {
                self.problems.insert(format!("{} is not read, since project config is turned off", path.display()));
            }
            return Settings::default();
        }
        let Some(document) = self.document(&path) else { return Settings::default() };
        Settings::read(&document, self.project).unwrap_or_else(|error| {
            self.errors.push(error);
            Settings::default()
        })
    }

    /// How many of the documents yield to the markdown files in a config folder.
    pub fn outranked_by(&self, folder: &Path, documents: &[Document]) -> usize {
        let is_global = self.global_folder().is_some_and(|global| global == folder);
        let is_final =
            |document: &Document| document.path == Path::new(CONTENT) || document.folder == Path::new(SYSTEM_FOLDER);
        let is_nearer = |document: &Document| {
            let is_inner = document.folder.ends_with(".opencode")
                && folder.parent().is_some_and(|outer| document.folder.starts_with(outer));
            document.folder != folder && (is_global || is_inner)
        };
        documents.iter().take_while(|document| !is_final(document) && !is_nearer(document)).count()
    }

    /// Whether the user or the system chose this place, so that it was not merely found above the project.
    pub fn is_chosen(&self, path: &Path) -> bool {
        path.starts_with(SYSTEM_FOLDER)
            || self.global_folder().is_some_and(|global| path.starts_with(global))
            || self.explicit_file().is_ok_and(|file| file.as_deref() == Some(path))
    }

    fn global_folder(&self) -> Option<PathBuf> {
        self.env.global_folder(self.project)
    }

    fn explicit_file(&self) -> Result<Option<PathBuf>, String> {
        self.env.get(EXPLICIT).map(|written| self.env.resolve(written, self.project)).transpose()
    }

    /// The project and the folders above it, outermost first, unless project config is turned off.
    fn project_folders(&self) -> Vec<PathBuf> {
        if !self.env.reads_project_config() {
            return Vec::new();
        }
        let mut folders: Vec<_> = self.project.ancestors().map(Path::to_owned).collect();
        folders.reverse();
        folders
    }
}

fn files_in(folder: &Path) -> [PathBuf; 2] {
    NAMES.map(|name| folder.join(name))
}
