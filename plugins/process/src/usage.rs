//! The memory and processor time of a process. They are read from `/proc`, so they are known only on Linux.

use std::collections::HashSet;

use procfs_core::FromRead;
use procfs_core::process::Stat;

use crate::listing::Listing;

/// What one process has used.
pub(crate) struct Usage {
    /// Its resident memory.
    pub memory_bytes: u64,
    /// Its processor time, the kernel's share included.
    pub cpu_ms: u64,
}

/// The processes that a plugin's own has started, directly or not.
#[derive(Default)]
pub(crate) struct Descendants {
    /// The sum of their resident memory.
    pub memory_bytes: u64,
    /// Those that have left the group, and so are not killed with it.
    pub outside_group: Vec<i32>,
}

impl Usage {
    /// Reads it now.
    pub fn of(pid: i32) -> Option<Self> {
        let stat = stat_of(pid)?;
        Some(Self {
            memory_bytes: resident_bytes(&stat),
            cpu_ms: (stat.utime + stat.stime) * 1000 / rustix::param::clock_ticks_per_second(),
        })
    }
}

impl Descendants {
    /// Finds the other members of the group of `root`, whoever their parent is now, and all children of those and of it.
    pub fn of(root: i32, group: i32, listing: &Listing) -> Self {
        let mut descendants = Self::default();
        // The leader of the group belongs to the host.
        let mut found = HashSet::from([root, group]);
        let mut candidates = [listing.members_of(group), listing.children_of(root)].concat();
        while let Some(pid) = candidates.pop() {
            if found.contains(&pid) {
                continue;
            }
            let Some(stat) = stat_of(pid) else { continue };
            // The id may have gone to another process since it was listed.
            if stat.pgrp != group && !found.contains(&stat.ppid) {
                continue;
            }
            found.insert(pid);
            candidates.extend(listing.children_of(pid));
            descendants.memory_bytes += resident_bytes(&stat);
            if stat.pgrp != group {
                descendants.outside_group.push(pid);
            }
        }
        descendants
    }
}

pub(crate) fn stat_of(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

fn resident_bytes(stat: &Stat) -> u64 {
    stat.rss * rustix::param::page_size() as u64
}
