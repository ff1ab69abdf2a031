//! The Unix-only part of running a worker: inherited descriptors, and what the system knows of a process.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use command_fds::{CommandFdExt, FdMapping};
use tokio::net::UnixStream;
use tokio::process::Command;

/// Gives the worker its main socket as descriptor 3, its blocking one as 4 and its black box as 5.
pub(super) fn connect(command: &mut Command) -> io::Result<(UnixStream, UnixStream, BlackBox)> {
    let (main, their_main) = UnixStream::pair()?;
    let (blocking, their_blocking) = std::os::unix::net::UnixStream::pair()?;
    blocking.set_nonblocking(true)?;
    let black_box = tempfile::tempfile()?;
    black_box.set_len(BlackBox::WORDS)?;
    let theirs: [OwnedFd; 3] = [their_main.into_std()?.into(), their_blocking.into(), black_box.try_clone()?.into()];
    let mappings = theirs.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(mappings.collect()).map_err(io::Error::other)?;
    Ok((main, UnixStream::from_std(blocking)?, BlackBox(black_box)))
}

/// A file that can be read after the worker has died or hung. It starts with the number of the plugin whose code last
/// ran, or 0; an uncaught exception follows.
pub(super) struct BlackBox(File);

impl BlackBox {
    const WORDS: u64 = 4;

    pub fn read(&self) -> (Option<u32>, Option<String>) {
        let (mut number, mut words) = ([0; 4], vec![0; 8 << 10]);
        self.0.read_at(&mut number, 0).ok();
        let length = self.0.read_at(&mut words, Self::WORDS).unwrap_or(0);
        let words = (length > 0).then(|| String::from_utf8_lossy(&words[..length]).into_owned());
        (Some(u32::from_ne_bytes(number)).filter(|number| *number != 0), words)
    }
}

/// What a process has used. Only Linux tells.
pub(super) struct Usage {
    pub memory_bytes: u64,
    pub cpu_ms: u64,
}

impl Usage {
    pub fn of(pid: u32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // proc(5) numbers the fields from 1, and the second is a name in parentheses that may hold anything.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            memory_bytes: field(24)? * rustix::param::page_size() as u64,
            cpu_ms: (field(14)? + field(15)?) * 1000 / rustix::param::clock_ticks_per_second(),
        })
    }
}
