//! Getting from the accepted set to the wanted one.
//!
//! The new versions, or *candidates*, are started one at a time and in order, each after its plugin's old version has
//! stopped. They are all accepted together. If a required one cannot start, the others go back to their old versions,
//! because a rule may have moved from one plugin to another.

use super::entry::Entry;
use super::{Planner, Target};

/// Where the change stands. It is worked out anew from the entries, and never stored.
pub(super) struct Change {
    /// The first required candidate that cannot start.
    pub blocker: Option<usize>,
    /// The first required candidate that is taking long to start.
    pub slow: Option<usize>,
    /// The first candidate that the change still waits for.
    pub next: Option<usize>,
    pub removes_plugins: bool,
}

impl Change {
    pub fn of(planner: &Planner) -> Self {
        let mut change = Self { blocker: None, slow: None, next: None, removes_plugins: false };
        for (index, entry) in planner.entries.values().enumerate() {
            change.removes_plugins |= entry.wanted.is_none() && entry.accepted.is_some();
            let Some(candidate) = entry.candidate() else { continue };
            if entry.is_stopped || entry.is_candidate_ready() {
                continue;
            }
            if entry.rejection.is_some() {
                if !candidate.optional {
                    change.blocker.get_or_insert(index);
                }
            } else if !entry.is_slow {
                change.next.get_or_insert(index);
            } else if entry.is_required() {
                change.slow.get_or_insert(index);
            }
        }
        change
    }

    /// Whether a plugin is accepted by itself. An optional one does not wait for trouble, and is not waited for.
    fn is_on_its_own(&self, entry: &Entry) -> bool {
        !entry.is_required() && (entry.is_slow || self.blocker.is_some() || self.slow.is_some())
    }

    /// The version that a plugin should be running now.
    pub fn goal(&self, index: usize, entry: &Entry) -> Option<Target> {
        if entry.is_stopped {
            return None;
        }
        match entry.candidate() {
            Some(candidate) if self.should_try(index, entry) => Some(candidate),
            _ => entry.accepted,
        }
    }

    fn should_try(&self, index: usize, entry: &Entry) -> bool {
        if entry.rejection.is_some() {
            // A new required plugin has no old version to disturb, so it is tried again like one that has crashed.
            return entry.accepted.is_none() && entry.is_required() && entry.load_error().is_none();
        }
        if self.is_on_its_own(entry) {
            return true;
        }
        if self.blocker.is_some() {
            return false;
        }
        let has_begun = entry.candidate_run().is_some();
        if let Some(slow) = self.slow {
            // The setup may be hanging, so the others return to their old versions and serve calls meanwhile. One that
            // is slow itself does not, or two slow plugins would take turns for ever.
            return index == slow || (has_begun && (entry.is_slow || entry.accepted.is_none()));
        }
        has_begun || self.next == Some(index)
    }
}

impl Planner {
    /// Accepts the whole wanted list if it has started, and otherwise the optional plugins that are on their own.
    pub(super) fn accept(&mut self) {
        let change = Change::of(self);
        let is_complete = change.blocker.is_none() && change.slow.is_none() && change.next.is_none();
        for (position, entry) in self.entries.values_mut().enumerate() {
            let is_undecided = entry.candidate().is_some() && entry.rejection.is_none() && !entry.is_candidate_ready();
            if is_undecided && !entry.is_stopped {
                continue;
            }
            if is_complete || (change.is_on_its_own(entry) && entry.candidate().is_some()) {
                entry.accept(position);
            }
        }
        self.has_accepted |= is_complete;
    }
}
