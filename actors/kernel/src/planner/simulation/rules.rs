//! Rules 1 to 3, stated over what the user wanted and what the plugins did. Nothing here comes from the planner.

use std::collections::HashSet;
use std::sync::Arc;

use super::world::{Behaviour, File};
use crate::planner::Version;

#[derive(Default)]
pub(super) struct Rules {
    pub seed: u64,
    /// The versions whose setup has succeeded at some time.
    pub started: HashSet<Version>,
    /// An operator has stopped these at some time, which lifts their protection on purpose.
    pub stopped: HashSet<Arc<str>>,
    /// The required plugins of each list that was wanted as a whole and has started as a whole.
    whole_sets: Vec<Vec<File>>,
}

impl Rules {
    fn required<'a>(&self, files: &'a [File]) -> impl Iterator<Item = &'a File> {
        files.iter().filter(|file| !file.optional && !self.stopped.contains(&file.id))
    }

    fn has_started(&self, wanted: &[File]) -> bool {
        self.required(wanted).all(|file| self.started.contains(&file.version))
    }

    /// Call this whenever the wanted list changes or a setup succeeds.
    pub fn observe(&mut self, wanted: &[File]) {
        if self.has_started(wanted) && self.whole_sets.last().is_none_or(|last| last != wanted) {
            self.whole_sets.push(wanted.to_vec());
        }
    }

    /// Checks a call that has passed a chain, given the plugins that it met there in order.
    pub fn check_passed_call(&self, chain: u8, kind: u8, met: &[File]) {
        let seed = self.seed;
        let mut plugins = HashSet::new();
        assert!(met.iter().all(|file| plugins.insert(&file.id)), "rule 3, seed {seed}: a call met a plugin twice");

        let guards = |set| self.required(set).filter(move |file| file.chains & chain != 0);
        let allows = |set| guards(set).all(|file| file.forbids & kind == 0);
        let was_met = |set| {
            let mut met = met.iter();
            guards(set).all(|guard| met.any(|file| file.version == guard.version))
        };
        let mut sets = self.whole_sets.iter().map(Vec::as_slice);
        assert!(sets.clone().any(was_met), "rule 3, seed {seed}: a call did not meet each guard of any whole set");
        assert!(sets.any(|set| was_met(set) && allows(set)), "rule 1, seed {seed}: a forbidden call passed");
    }

    /// Checks a call that the config's rules were applied to.
    pub fn check_config(&self, applied: Version, on_disk: Version) {
        assert_eq!(applied, on_disk, "rule 1, seed {}: a call was judged by an older config", self.seed);
    }

    /// Checks that a required version may lose its place now.
    pub fn check_lifted(&self, old: &File, successor: Option<&File>, wanted: &[File]) {
        let seed = self.seed;
        if self.stopped.contains(&old.id) {
            return;
        }
        assert!(self.has_started(wanted), "rule 2, seed {seed}: {} left before the wanted plugins started", old.id);
        let is_defective = |file: &File| file.behaviour == Behaviour::Defective;
        let is_bad_edit = successor.is_some_and(is_defective) && !is_defective(old);
        assert!(!is_bad_edit, "rule 2, seed {seed}: a bad edit replaced {}", old.id);
    }
}
