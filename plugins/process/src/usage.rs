//! The memory and processor time of a process. They are read from `/proc`, so they are known only on Linux.

use procfs_core::FromRead;
use procfs_core::process::Stat;

/// What a process has used.
pub(crate) struct Usage {
    /// Its resident memory.
    pub memory_bytes: u64,
    /// Its processor time, the kernel's share included.
    pub cpu_ms: u64,
}

impl Usage {
    /// Reads it now.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
        Some(Self {
            memory_bytes: stat.rss * rustix::param::page_size() as u64,
            cpu_ms: (stat.utime + stat.stime) * 1000 / rustix::param::clock_ticks_per_second(),
        })
    }
}
