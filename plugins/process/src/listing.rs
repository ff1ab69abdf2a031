//! One listing of the machine's processes, which serves all plugins.
//!
//! Linux cannot be asked for the members of a group, so every process has to be looked at. That is done once for all
//! plugins, and a process that is known already costs one system call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, getpgid};

use crate::usage::stat_of;

/// After this long without a listing, the ids in the last one may have gone to other processes.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

static LATEST: Mutex<Option<Arc<Listing>>> = Mutex::new(None);

/// The processes at one moment.
pub(crate) struct Listing {
    taken: Instant,
    /// The parent that each process had when it was first listed.
    parents: HashMap<i32, i32>,
    /// The processes that were in the listing before this one too, by group and by parent.
    ///
    /// A newer one is left out, because until it runs its own program it shows all of its parent's memory as its own.
    members: HashMap<i32, Vec<i32>>,
    children: HashMap<i32, Vec<i32>>,
}

impl Listing {
    /// Gives a listing that is no older than `age`.
    pub fn recent(age: Duration) -> Arc<Self> {
        let mut latest = LATEST.lock();
        if let Some(listing) = &*latest
            && listing.taken.elapsed() < age
        {
            return listing.clone();
        }
        let before = latest.as_deref().filter(|before| before.taken.elapsed() < TRUSTED_FOR);
        let listing = Arc::new(Self::take(before));
        *latest = Some(listing.clone());
        listing
    }

    fn take(before: Option<&Self>) -> Self {
        let mut listing =
            Self { taken: Instant::now(), parents: HashMap::new(), members: HashMap::new(), children: HashMap::new() };
        for pid in all_pids() {
            if let Some(&parent) = before.and_then(|before| before.parents.get(&pid)) {
                listing.add_known(pid, parent);
            } else if let Some(stat) = stat_of(pid) {
                // The kernel's threads are in group 0, which `getpgid` cannot express. They get no parent either.
                listing.parents.insert(pid, if stat.pgrp == 0 { 0 } else { stat.ppid });
            }
        }
        listing
    }

    fn add_known(&mut self, pid: i32, parent: i32) {
        self.parents.insert(pid, parent);
        if parent == 0 {
            return;
        }
        self.children.entry(parent).or_default().push(pid);
        if let Ok(group) = getpgid(Pid::from_raw(pid)) {
            self.members.entry(group.as_raw_pid()).or_default().push(pid);
        }
    }

    pub fn members_of(&self, group: i32) -> &[i32] {
        self.members.get(&group).map_or(&[], Vec::as_slice)
    }

    pub fn children_of(&self, parent: i32) -> &[i32] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }
}

fn all_pids() -> Vec<i32> {
    let Ok(entries) = std::fs::read_dir("/proc") else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
