//! What `/proc` says of a process. Only Linux has it, so elsewhere nothing is known.

use std::fs::read_to_string;

/// Fields of a process's `stat` file, by their numbers in proc(5).
fn fields<const N: usize>(pid: u32, numbers: [usize; N]) -> Option<[u64; N]> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The second is a name in parentheses, which may hold anything.
    let after_name = stat.rsplit_once(')')?.1;
    let field = |number: usize| after_name.split_whitespace().nth(number - 3)?.parse().ok();
    numbers.into_iter().map(field).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// What a process has used.
pub struct Usage {
    /// Its resident memory.
    pub memory_bytes: u64,
    /// Its processor time, the kernel's share included.
    pub cpu_ms: u64,
}

impl Usage {
    /// Reads it now.
    pub fn of(pid: u32) -> Option<Self> {
        let [user_ticks, kernel_ticks, pages] = fields(pid, [14, 15, 24])?;
        Some(Self {
            memory_bytes: pages * rustix::param::page_size() as u64,
            cpu_ms: (user_ticks + kernel_ticks) * 1000 / rustix::param::clock_ticks_per_second(),
        })
    }
}

/// The name of the leader of the foreground group on this process's terminal.
pub fn foreground(pid: u32) -> Option<String> {
    let [group] = fields(pid, [8])?;
    Some(read_to_string(format!("/proc/{group}/comm")).ok()?.trim_end().into())
}
