//! What each file held when it was last seen.
//!
//! Editors and builds delete or empty a file before they write it, and a guard must not be out of force in between. So
//! a file that is gone or empty goes on counting with its last content, until it has been so for [`REMOVAL_DELAY`].

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hookyard_kernel::Object;

use super::Origin;

/// How long a file must be gone or empty, without a break, to count as removed.
pub(crate) const REMOVAL_DELAY: Duration = Duration::from_secs(2);

/// The last content of every file that a project's config is made of.
#[derive(Default)]
pub(super) struct Memory {
    /// Config files, and the files that their `{file:}` references name.
    pub texts: LastSeen<String>,
    /// What each markdown file defines.
    pub markdown: LastSeen<Object>,
    /// The plugins in plugin folders.
    pub discovered: LastSeen<Origin>,
    /// The local plugins that a config lists.
    pub listed: LastSeen<Origin>,
}

/// The last content of the files of one kind.
pub(super) struct LastSeen<T> {
    contents: BTreeMap<PathBuf, T>,
    /// The files that are gone or empty, each with the time since when.
    absent: BTreeMap<PathBuf, Instant>,
    /// The files that the reading under way has asked about.
    asked: HashSet<PathBuf>,
}

impl Memory {
    /// Ends one reading. If it was complete, the files that it did not ask about are no part of the config any more.
    pub fn finish_reading(&mut self, is_complete: bool) {
        self.texts.finish_reading(is_complete);
        self.markdown.finish_reading(is_complete);
        self.discovered.finish_reading(is_complete);
        self.listed.finish_reading(is_complete);
    }

    /// The files that are gone or empty but still count, each with the time since when.
    pub fn absences(&self) -> impl Iterator<Item = (&PathBuf, &Instant)> {
        self.texts.absent.iter().chain(&self.markdown.absent).chain(&self.discovered.absent).chain(&self.listed.absent)
    }

    /// Starts the wait anew for the absent files at or under `path`, which may have been back for a moment.
    pub fn restart_wait(&mut self, path: &Path) {
        let (texts, markdown) = (&mut self.texts.absent, &mut self.markdown.absent);
        for absent in [texts, markdown, &mut self.discovered.absent, &mut self.listed.absent] {
            for (file, since) in absent {
                if file.starts_with(path) {
                    *since = Instant::now();
                }
            }
        }
    }
}

impl<T> Default for LastSeen<T> {
    fn default() -> Self {
        Self { contents: BTreeMap::new(), absent: BTreeMap::new(), asked: HashSet::new() }
    }
}

impl<T: Clone> LastSeen<T> {
    /// Takes what is at `path` now, or `None` if it is gone or empty, and gives the content that counts.
    pub fn update(&mut self, path: &Path, found: Option<T>) -> Option<T> {
        self.asked.insert(path.to_owned());
        if let Some(content) = found {
            self.absent.remove(path);
            self.contents.insert(path.to_owned(), content.clone());
            return Some(content);
        }
        let last = self.contents.get(path)?;
        let since = self.absent.entry(path.to_owned()).or_insert_with(Instant::now);
        if since.elapsed() < REMOVAL_DELAY {
            return Some(last.clone());
        }
        tracing::warn!("{} has been gone or empty for {REMOVAL_DELAY:?}, and now counts as removed", path.display());
        self.absent.remove(path);
        self.contents.remove(path);
        None
    }

    /// The remembered files inside `folder`.
    pub fn paths_in(&self, folder: &Path) -> Vec<PathBuf> {
        self.contents.keys().filter(|path| path.starts_with(folder)).cloned().collect()
    }

    fn finish_reading(&mut self, is_complete: bool) {
        let asked = std::mem::take(&mut self.asked);
        // A file that nobody looked at may have been back, so its wait starts over.
        self.absent.retain(|path, _| asked.contains(path));
        if is_complete {
            self.contents.retain(|path, _| asked.contains(path));
        }
    }
}

impl LastSeen<Origin> {
    /// Like [`update`](Self::update), for a plugin. If a folder's entry point is gone, another file of the folder does
    /// not take its place before the wait is over.
    pub fn update_plugin(&mut self, path: &Path, found: Option<Origin>) -> Option<Origin> {
        if let Some(Origin::Local { entry, .. }) = self.contents.get(path)
            && !entry.exists()
            && let Some(last) = self.update(path, None)
        {
            return Some(last);
        }
        self.update(path, found)
    }
}
