//! Child processes that cannot outlive the host. This is the Unix-only part of the core.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// A process group that ends when this value is dropped, or when the host dies in any way.
///
/// Its leader is a shell that waits for the end of a pipe from the host and then kills the group. That also works when
/// the host is killed while a member spins, and it keeps the group's id from being reused.
#[derive(Debug)]
pub struct ProcessGroup {
    id: Pid,
    _leader: Child,
}

impl ProcessGroup {
    /// Starts `command` in a new group.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let group = Self::new()?;
        let child = group.enrol(command).spawn()?;
        Ok((group, child))
    }

    /// Makes a group that has no members yet.
    pub fn new() -> io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"])
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { id, _leader: leader })
    }

    /// Makes `command` start in this group.
    pub fn enrol<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.process_group(self.id.as_raw_nonzero().get())
    }

    /// Kills every member.
    pub fn kill(&self) {
        // It fails only if the group is empty already.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}
