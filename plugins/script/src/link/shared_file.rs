//! A file that a worker has mapped into its memory. It writes there without a system call, and the host can read it
//! even while the worker is blocked or after it has died.
//!
//! | Offset | Holds |
//! |---|---|
//! | 0 | `u32`: the plugin whose code last ran, or 0. Only a worker that is shared notes this |
//! | 4 | `u32`: how many events of the bus are being handled |
//! | 8, 12 | `u32`: where the outbox starts and ends, counted in the bytes that the worker sends, modulo 2³² |
//! | 16 | `f64`: the id of the last call that it has begun. It begins them in the order of their ids |
//! | 24 | `f64`: the id of the call whose code is running, or 0 if that is not known |
//! | 32 | The outbox: frames that have gathered to share a write to the socket |
//! | after that | The text of an uncaught exception |

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use bytes::Buf;

const HEADER_BYTES: usize = 32;
const OUTBOX_BYTES: usize = 32 << 10;

/// The most that is read of an exception.
const EXCEPTION_BYTES: usize = 8 << 10;

pub(crate) struct SharedFile(pub File);

pub(super) struct Header {
    pub running_plugin: u32,
    pub events_in_hand: u32,
    pub outbox_start: u32,
    pub outbox_end: u32,
    pub last_begun: u64,
    pub running_call: u64,
}

impl SharedFile {
    pub fn new() -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        // With a hole in the file, a full disk would end the worker at its first write there.
        file.write_all(&vec![0; HEADER_BYTES + OUTBOX_BYTES])?;
        Ok(Self(file))
    }

    pub(super) fn header(&self) -> Option<Header> {
        let mut bytes = [0; HEADER_BYTES];
        self.0.read_exact_at(&mut bytes, 0).ok()?;
        let mut fields = &bytes[..];
        Some(Header {
            running_plugin: fields.get_u32_ne(),
            events_in_hand: fields.get_u32_ne(),
            outbox_start: fields.get_u32_ne(),
            outbox_end: fields.get_u32_ne(),
            last_begun: fields.get_f64_ne() as u64,
            running_call: fields.get_f64_ne() as u64,
        })
    }

    /// The bytes that follow the first `received` that the worker has sent, if they are waiting in its outbox.
    pub(super) fn outbox_after(&self, received: u32) -> Option<Vec<u8>> {
        let Header { outbox_start, outbox_end, .. } = self.header()?;
        let length = outbox_end.wrapping_sub(outbox_start) as usize;
        let known = received.wrapping_sub(outbox_start) as usize;
        if known >= length || length > OUTBOX_BYTES {
            return None;
        }
        let mut bytes = vec![0; length - known];
        self.0.read_exact_at(&mut bytes, (HEADER_BYTES + known) as u64).ok()?;
        // The worker moves the start before it writes over the outbox.
        (self.header()?.outbox_start == outbox_start).then_some(bytes)
    }

    pub fn uncaught_exception(&self) -> Option<String> {
        let mut text = vec![0; EXCEPTION_BYTES];
        let length = self.0.read_at(&mut text, (HEADER_BYTES + OUTBOX_BYTES) as u64).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&text[..length]).into_owned())
    }
}
