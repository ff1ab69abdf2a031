//! Finds and reads config files, and remembers every path that it looked at.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{ConfigError, Document, Environment};

const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const SYSTEM_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };
const MAX_FILE_MB: u64 = 16;

pub(super) struct Reader<'a> {
    pub env: &'a Environment,
    consulted: IndexSet<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(env: &'a Environment) -> Self {
        Self { env, consulted: IndexSet::new() }
    }

    /// Notes that the config depends on `path`.
    pub fn consult(&mut self, path: &Path) {
        self.consulted.insert(path.to_owned());
    }

    pub fn consulted(&self) -> Vec<PathBuf> {
        self.consulted.iter().cloned().collect()
    }

    /// The places where a config folder may be.
    pub fn folders(&self, project: &Path) -> Vec<PathBuf> {
        self.env.global_folder().into_iter().chain(dot_folders(project)).collect()
    }

    /// Every OpenCode config, in rising precedence.
    pub fn documents(&mut self, project: &Path) -> Result<Vec<Document>, ConfigError> {
        let mut files: IndexSet<PathBuf> = self.env.global_folder().into_iter().flat_map(files_in).collect();
        if let Some(written) = self.env.get("OPENCODE_CONFIG") {
            let refuse = |message| ConfigError::new("OPENCODE_CONFIG", message);
            let path = self.env.resolve(written, project).map_err(refuse)?;
            if !path.exists() {
                self.consult(&path);
                return Err(refuse(format!("{} does not exist", path.display())));
            }
            files.insert(path);
        }
        files.extend(outermost_first(project).chain(dot_folders(project)).flat_map(files_in));

        let mut documents = Vec::new();
        for file in &files {
            documents.extend(self.document(file)?);
        }
        if let Some(text) = self.env.get(CONTENT) {
            documents.push(self.parse(Path::new(CONTENT), project, text)?);
        }
        for file in files_in(SYSTEM_FOLDER.into()) {
            documents.extend(self.document(&file)?);
        }
        Ok(documents)
    }

    /// How many of the documents yield to the markdown files in a config folder.
    pub fn outranked_by(&self, folder: &Path, documents: &[Document]) -> usize {
        let is_global = self.env.global_folder().is_some_and(|global| global == folder);
        let is_final =
            |document: &Document| document.path == Path::new(CONTENT) || document.folder == Path::new(SYSTEM_FOLDER);
        let is_nearer = |document: &Document| {
            let is_inner = document.folder.ends_with(".opencode")
                && folder.parent().is_some_and(|outer| document.folder.starts_with(outer));
            document.folder != folder && (is_global || is_inner)
        };
        documents.iter().take_while(|document| !is_final(document) && !is_nearer(document)).count()
    }

    /// The config at `path`, if there is one.
    pub fn document(&mut self, path: &Path) -> Result<Option<Document>, ConfigError> {
        self.consult(path);
        match read_text(path) {
            Ok(text) => self.parse(path, path.parent().unwrap_or(path), &text).map(Some),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(ConfigError::new(path, format!("cannot read the file: {cause}"))),
        }
    }

    fn parse(&mut self, path: &Path, folder: &Path, text: &str) -> Result<Document, ConfigError> {
        Document::parse(path, folder, text, &mut |string| self.substitute(string, folder))
    }

    /// Replaces `{env:NAME}` and `{file:PATH}` in one pass, so that what they bring in is never read as a reference.
    fn substitute(&mut self, string: &str, folder: &Path) -> Result<String, String> {
        let mut result = String::with_capacity(string.len());
        for piece in string.split_inclusive('}') {
            let reference = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
            match reference.and_then(|(before, inside)| Some((before, inside.split_once(':')?))) {
                Some((before, ("env", name))) => result.extend([before, self.env.get(name).unwrap_or_default()]),
                Some((before, ("file", written))) => {
                    let path = self.env.resolve(written, folder)?;
                    self.consult(&path);
                    let text = read_text(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
                    result.extend([before, text.trim()]);
                }
                _ => result.push_str(piece),
            }
        }
        Ok(result)
    }
}

/// Reads a UTF-8 file, less its byte-order mark.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let limit = MAX_FILE_MB << 20;
    let mut text = String::new();
    if std::fs::File::open(path)?.take(limit + 1).read_to_string(&mut text)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {MAX_FILE_MB} MB")));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Whether an error only says that there is nothing at a path.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn files_in(folder: PathBuf) -> [PathBuf; 2] {
    NAMES.map(|name| folder.join(name))
}

fn outermost_first(project: &Path) -> impl Iterator<Item = PathBuf> {
    project.ancestors().map(Path::to_owned).collect::<Vec<_>>().into_iter().rev()
}

fn dot_folders(project: &Path) -> impl Iterator<Item = PathBuf> {
    outermost_first(project).map(|folder| folder.join(".opencode"))
}
