//! What runs in the foreground of a terminal. It is read from `/proc`, so it is known only on Linux.

use procfs_core::FromRead;
use procfs_core::process::Stat;

/// The name of the leader of the foreground group on this process's terminal.
pub fn foreground(pid: u32) -> Option<String> {
    let group = Stat::from_file(format!("/proc/{pid}/stat")).ok()?.tpgid;
    let leader = Stat::from_file(format!("/proc/{group}/stat")).ok()?;
    Some(leader.comm)
}
