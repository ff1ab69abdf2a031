//! The strategies, of which the last one added makes new worktrees.

use std::path::PathBuf;

use hookyard_kernel::Error;

use super::Strategy;
use crate::domain::{Choice, Draft, Editor, Entries, Entry, RawJson, Replay, Rows, Table};

/// The strategies, and where worktrees go.
pub struct WorktreeEditor {
    replay: Replay,
    strategies: Table<Strategy>,
    selected: Choice<String>,
    /// The folder for new worktrees whose caller names none.
    pub directory: Choice<PathBuf>,
}

impl WorktreeEditor {
    /// Adds a strategy and selects it.
    pub fn add(&mut self, strategy: Strategy) {
        self.selected.set(strategy.id.clone());
        self.strategies.add(strategy);
    }
}

/// The strategies at one moment.
#[derive(Default)]
pub struct Strategies {
    /// By id.
    pub strategies: Entries<Strategy>,
    /// The id of the one that makes new worktrees.
    pub selected: Option<String>,
    /// See [`WorktreeEditor::directory`].
    pub directory: Option<PathBuf>,
}

impl Editor for WorktreeEditor {
    const NAME: &'static str = "worktree";

    type Snapshot = Strategies;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self {
            replay: replay.clone(),
            strategies: Table::new(replay),
            selected: Choice::new(replay),
            directory: Choice::new(replay),
        })
    }

    fn commit(self) -> Strategies {
        Strategies {
            strategies: self.strategies.into_entries(),
            selected: self.selected.into_inner(),
            directory: self.directory.into_inner(),
        }
    }

    fn draft(&mut self, _: &[String]) -> Option<&mut dyn Draft> {
        Some(self)
    }
}

impl Draft for WorktreeEditor {
    fn list(&self, out: &mut Rows<'_>) -> Result<(), Error> {
        Draft::list(&self.strategies, out)
    }

    fn add(&mut self, strategy: RawJson<'_>) {
        match strategy.decode() {
            Ok(strategy) => WorktreeEditor::add(self, strategy),
            Err(error) => self.replay.reject(format_args!("{} {}", Strategy::KIND, strategy.name()), error),
        }
    }
}
