//! The two halves of a socket to a child.
//!
//! A tokio socket stays with the runtime's poller for both directions, so a thread is woken whenever the child reads or
//! writes. These halves are with the poller only for what somebody waits for.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytes::BytesMut;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The most bytes in one read.
const CHUNK: usize = 64 << 10;

/// The half that reads.
pub struct SocketReader {
    socket: Arc<UnixStream>,
    polled: Option<AsyncFd<Arc<UnixStream>>>,
}

/// The half that writes. It has a descriptor of its own, since a poller takes each only once.
pub struct SocketWriter(Arc<UnixStream>);

/// Splits a non-blocking socket.
pub(super) fn split(socket: UnixStream) -> io::Result<(SocketReader, SocketWriter)> {
    let writer = SocketWriter(socket.try_clone()?.into());
    Ok((SocketReader { socket: socket.into(), polled: None }, writer))
}

impl SocketReader {
    /// Waits for bytes and appends them. It gives 0 at the end, and cancelling it loses nothing.
    pub async fn read(&mut self, buffer: &mut BytesMut) -> io::Result<usize> {
        // Without this, a child that writes without pause would keep the thread.
        tokio::task::coop::consume_budget().await;
        let polled = match &mut self.polled {
            Some(polled) => polled,
            absent => absent.insert(poll(&self.socket, Interest::READABLE)?),
        };
        loop {
            let mut ready = polled.readable().await?;
            if let Ok(read) = ready.try_io(|_| append(&self.socket, buffer)) {
                // A short read has emptied the socket, which spares a second call to learn that.
                if matches!(read, Ok(1..CHUNK)) {
                    ready.clear_ready();
                }
                return read;
            }
        }
    }

    /// Appends the bytes that are there, or fails with `WouldBlock`.
    pub fn read_now(&self, buffer: &mut BytesMut) -> io::Result<usize> {
        append(&self.socket, buffer)
    }

    /// Leaves the poller until the next [`read`](Self::read).
    pub fn leave_poller(&mut self) {
        self.polled = None;
    }
}

#[expect(unsafe_code, reason = "tokio has no safe way to register a socket for one direction")]
fn poll(socket: &Arc<UnixStream>, interest: Interest) -> io::Result<AsyncFd<Arc<UnixStream>>> {
    // SAFETY: the `AsyncFd` holds the `Arc`, which keeps the descriptor open, and nothing can change a shared one.
    Ok(unsafe { AsyncFd::register_with_interest(socket.clone(), interest) }?)
}

fn append(socket: &UnixStream, buffer: &mut BytesMut) -> io::Result<usize> {
    let mut room = [MaybeUninit::uninit(); CHUNK];
    let (read, _) = rustix::io::read(socket, &mut room)?;
    buffer.extend_from_slice(read);
    Ok(read.len())
}

impl SocketWriter {
    /// Writes as much as there is room for, or fails with `WouldBlock`.
    pub fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    /// Waits for room. Only one task at a time may.
    pub async fn writable(&self) -> io::Result<()> {
        poll(&self.0, Interest::WRITABLE)?.writable().await.map(drop)
    }
}
