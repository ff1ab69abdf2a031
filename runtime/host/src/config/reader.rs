//! One reading of the config files: it notes every path that it looks at, and every mistake that it meets.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::memory::Memory;
use super::ownership::{self, Access};
use super::{ConfigError, Document, Environment, jsonc};

const MAX_FILE_MB: u64 = 16;

pub(super) struct Reader<'a> {
    pub project: &'a Path,
    pub env: &'a Environment,
    pub memory: &'a mut Memory,
    /// The mistakes that make the config unusable.
    pub errors: Vec<ConfigError>,
    /// The files and folders of which nothing could be read. Each has an error.
    pub unreadable: Vec<PathBuf>,
    /// What the user should know, although the config can be used.
    pub problems: IndexSet<String>,
    consulted: IndexSet<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(project: &'a Path, env: &'a Environment, memory: &'a mut Memory) -> Self {
        let (errors, unreadable, problems, consulted) = Default::default();
        Self { project, env, memory, errors, unreadable, problems, consulted }
    }

    /// Notes that the config depends on `path`.
    pub fn consult(&mut self, path: &Path) {
        self.consulted.insert(path.to_owned());
    }

    pub fn consulted(&self) -> Vec<PathBuf> {
        self.consulted.iter().cloned().collect()
    }

    /// Notes that nothing could be read of the file or folder that `error` is about.
    pub fn cannot_read(&mut self, error: ConfigError) {
        self.unreadable.push(error.path.clone());
        self.errors.push(error);
    }

    /// Whether `path` may be opened. What another user has put above the project may not, and is reported.
    pub fn may_open(&mut self, path: &Path) -> bool {
        if self.is_chosen(path) {
            return true;
        }
        match ownership::check(path, self.project) {
            Access::Allowed => true,
            Access::Absent => false,
            Access::Foreign(foreign) => {
                let why = "anybody can write to a folder that it is in, and neither you nor root owns it";
                self.problems.insert(format!("{} is ignored: {why}", foreign.display()));
                false
            }
        }
    }

    /// The config at `path`, if there is one that can be parsed.
    pub fn document(&mut self, path: &Path) -> Option<Document> {
        self.consult(path);
        let may_open = self.may_open(path);
        let on_disk = if may_open { read_text(path) } else { Err(ErrorKind::NotFound.into()) };
        match self.text_that_counts(path, on_disk, jsonc::is_empty) {
            Ok(text) => return self.parse(path, path.parent().unwrap_or(path), &text),
            Err(cause) if !is_absent(&cause) => {
                self.cannot_read(ConfigError::new(path, format!("cannot read the file: {cause}")));
            }
            Err(_) if may_open => {
                if let Some(link) = path.ancestors().find(|step| is_dangling(step)) {
                    self.cannot_read(ConfigError::new(link, DANGLING));
                }
            }
            Err(_) => {}
        }
        None
    }

    /// Parses a config and replaces its references. One that cannot be replaced is an error, and stays as it is written.
    pub fn parse(&mut self, path: &Path, folder: &Path, text: &str) -> Option<Document> {
        let error = match Document::parse(path, folder, text, &mut |string| self.substitute(string, folder)) {
            Ok(document) => return Some(document),
            Err(error) => error,
        };
        let mut lenient = |string: &str| Ok(self.substitute(string, folder).unwrap_or_else(|_| string.to_owned()));
        let document = Document::parse(path, folder, text, &mut lenient).ok();
        match document {
            Some(_) => self.errors.push(error),
            None => self.cannot_read(error),
        }
        document
    }

    /// Replaces `{env:NAME}` and `{file:PATH}` in one pass, so that what they bring in is never read as a reference.
    fn substitute(&mut self, string: &str, folder: &Path) -> Result<String, String> {
        let mut result = String::with_capacity(string.len());
        for piece in string.split_inclusive('}') {
            match split_reference(piece) {
                Some((before, "env", name)) => result.extend([before, self.env.get(name).unwrap_or_default()]),
                Some((before, "file", written)) => {
                    let path = self.env.resolve(written, folder)?;
                    self.consult(&path);
                    let text = self.text_that_counts(&path, read_text(&path), |text| text.trim().is_empty());
                    let text = text.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
                    result.extend([before, text.trim()]);
                }
                _ => result.push_str(piece),
            }
        }
        Ok(result)
    }

    /// What is on disk, or the file's last text if it has only just been deleted or emptied.
    fn text_that_counts(
        &mut self,
        path: &Path,
        on_disk: io::Result<String>,
        is_empty: fn(&str) -> bool,
    ) -> io::Result<String> {
        let found = match &on_disk {
            Ok(text) if is_empty(text) => None,
            Ok(text) => Some(text.clone()),
            Err(cause) if is_absent(cause) => None,
            Err(_) => return on_disk,
        };
        match self.memory.texts.update(path, found) {
            Some(text) => Ok(text),
            None => on_disk,
        }
    }
}

/// Splits `before{kind:argument}` into those three parts.
fn split_reference(piece: &str) -> Option<(&str, &str, &str)> {
    let (before, inside) = piece.strip_suffix('}')?.rsplit_once('{')?;
    let (kind, argument) = inside.split_once(':')?;
    Some((before, kind, argument))
}

/// Reads a UTF-8 file, less its byte-order mark.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let limit = MAX_FILE_MB << 20;
    let mut text = String::new();
    let length = std::fs::File::open(path)?.take(limit + 1).read_to_string(&mut text)?;
    if length as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {MAX_FILE_MB} MB")));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Whether an error only says that there is nothing at a path.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// What is said of a path for which [`is_dangling`] holds.
pub(super) const DANGLING: &str = "it is a link that leads nowhere; mend it or delete it";

/// Whether `path` is a link that leads nowhere.
pub(super) fn is_dangling(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}
