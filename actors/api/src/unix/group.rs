//! Child processes that cannot outlive the host.

use std::io;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// A process group that ends when this value is dropped, or when the host dies in any way.
///
/// Its leader is a shell that kills the group then. That also works when the host is killed while a member spins, and
/// it keeps the group's id from being reused.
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
        let leader = sentinel("kill -s KILL 0")?;
        let id = leader.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { id, _leader: leader })
    }

    /// Makes `command` start in this group, without inheriting the server's password and tokens.
    pub fn enrol<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        super::secrets::withhold_secrets(command);
        command.process_group(self.id())
    }

    /// The group's id, which is also that of its leader.
    pub fn id(&self) -> i32 {
        self.id.as_raw_pid()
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

/// A shell that kills a terminal's processes when it is dropped, or when the host dies in any way.
///
/// A [`ProcessGroup`] cannot serve here: the program leads a session of its own, in which a shell gives each job another
/// group.
pub fn session_sweeper(leader: u32) -> io::Result<Child> {
    sentinel(&format!("kill -s KILL -- -{leader}; pkill -KILL -s {leader}"))
}

/// A shell in a new group, which runs `script` once its pipe from the host has closed.
fn sentinel(script: &str) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("trap '' HUP INT TERM; read -r _; {script}")]);
    shell.env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
