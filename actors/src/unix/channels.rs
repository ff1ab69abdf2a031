//! Sockets and pipes to child processes, and the terminal's input.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use bytes::BytesMut;
use command_fds::{CommandFdExt, FdMapping};
use rustix::termios::{QueueSelector, tcflush};
pub use tokio::net::UnixStream as Socket;
pub use tokio::net::unix::pipe::Receiver as Pipe;
pub use tokio::net::unix::{OwnedReadHalf as SocketReader, OwnedWriteHalf as SocketWriter};
use tokio::process::Command;

/// Gives a child a non-blocking socket as descriptor 3, a blocking one as 4 and `file` as 5. Returns the sockets' other ends.
pub fn hand_down(command: &mut Command, file: &File) -> io::Result<(Socket, Socket)> {
    let (first, their_first) = Socket::pair()?;
    let (second, their_second) = std::os::unix::net::UnixStream::pair()?;
    second.set_nonblocking(true)?;
    let theirs: [OwnedFd; 3] = [their_first.into_std()?.into(), their_second.into(), file.try_clone()?.into()];
    let mappings = theirs.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(mappings.collect()).map_err(io::Error::other)?;
    Ok((first, Socket::from_std(second)?))
}

/// Appends some of what a socket holds, asking the system and not waiting for the runtime to have noticed it.
pub fn read_now(socket: &SocketReader, buffer: &mut BytesMut) -> io::Result<usize> {
    let mut room = [MaybeUninit::uninit(); 32 << 10];
    let (read, _) = rustix::io::read(socket.as_ref(), &mut room)?;
    buffer.extend_from_slice(read);
    Ok(read.len())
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
