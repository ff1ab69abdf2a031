//! What a child process inherits, and the terminal's input.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use command_fds::{CommandFdExt, FdMapping};
use rustix::termios::{QueueSelector, tcflush};
pub use tokio::net::UnixStream as Socket;
pub use tokio::net::unix::pipe::Receiver as Pipe;
use tokio::process::Command;

use super::socket::{SocketReader, SocketWriter, split};

/// Gives a child a non-blocking socket as descriptor 3, a blocking one as 4 and `file` as 5. Returns the other ends.
pub fn hand_down(command: &mut Command, file: &File) -> io::Result<((SocketReader, SocketWriter), Socket)> {
    let ((first, their_first), (second, their_second)) = (UnixStream::pair()?, UnixStream::pair()?);
    [&first, &their_first, &second].into_iter().try_for_each(|socket| socket.set_nonblocking(true))?;
    let theirs: [OwnedFd; 3] = [their_first.into(), their_second.into(), file.try_clone()?.into()];
    let mappings = theirs.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(mappings.collect()).map_err(io::Error::other)?;
    Ok((split(first)?, Socket::from_std(second)?))
}

/// A pipe for a child to write to.
pub fn pipe() -> io::Result<(Pipe, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Pipe::from_owned_fd(reader.into())?, writer))
}

/// Drops what has been typed at the terminal and not yet read.
pub fn discard_typed() {
    tcflush(io::stdin(), QueueSelector::IFlush).ok();
}
