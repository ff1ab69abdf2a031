//! Following `cd` along a command line.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::parse::Scope;

/// Each `cd` that may fail or be skipped can double the number of folders.
const MAX_FOLDERS: usize = 64;

/// The folders that the shell may be in at one point of a line. There are several after a `cd` that may not happen.
pub type Folders = IndexSet<PathBuf>;

/// Where one shell is, as its line goes on.
pub struct WorkingFolder {
    pub current: Folders,
    /// Where it was before each `cd` that is not undone.
    moves: Vec<Move>,
}

struct Move {
    from: Folders,
    scope: Scope,
}

impl WorkingFolder {
    pub fn new(current: Folders) -> Self {
        Self { current, moves: Vec::new() }
    }

    /// Goes on to a position in the line, past the ends of subshells and branches.
    pub fn advance_to(&mut self, position: usize) -> Result<()> {
        if let Some(first) = self.moves.iter().position(|step| step.scope.undone_at <= position) {
            self.current = std::mem::take(&mut self.moves[first].from);
            self.moves.truncate(first);
        }
        for step in self.moves.iter_mut().filter(|step| step.scope.certain_until <= position) {
            self.current.extend(step.from.iter().cloned());
            step.scope.certain_until = usize::MAX;
        }
        ensure!(self.current.len() <= MAX_FOLDERS, "the command line changes folder too often to be checked");
        Ok(())
    }

    pub fn move_to(&mut self, folders: Folders, scope: Scope) {
        if folders != self.current {
            let from = std::mem::replace(&mut self.current, folders);
            self.moves.push(Move { from, scope });
        }
    }

    /// Where `cd -` leads.
    pub fn previous(&self) -> Folders {
        self.moves.last().map_or(&self.current, |step| &step.from).clone()
    }

    /// Every folder that it has been in, since `popd` may lead to any of them.
    pub fn visited(&self) -> Folders {
        self.moves.iter().flat_map(|step| &step.from).chain(&self.current).cloned().collect()
    }
}

/// The path that a word names for a command that runs in `folder`.
pub fn path_of(word: &str, folder: &Path) -> PathBuf {
    let word = Path::new(word);
    let after = |spellings: &[&str]| spellings.iter().find_map(|start| word.strip_prefix(start).ok());
    match (after(&["~", "$HOME", "${HOME}"]), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(after(&["$PWD", "${PWD}", "$(pwd)", "`pwd`"]).unwrap_or(word)),
    }
}
