//! Reading a worker's frames.
//!
//! Waking a core that has gone idle takes longer than most answers do. So when a single frame has gone to a worker that
//! has been answering quickly, the reader spins: it polls the socket for a moment instead of sleeping. It does not spin
//! while other workers are busy too, since cores are not idle then, and spinning would take time from those workers.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use futures::FutureExt;
use hookyard_process::unix::SocketReader;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::codec::Decoder;

use super::SharedFile;
use crate::frame::{Frame, FrameDecoder};

/// The longest spin. After a slower answer, the reader sleeps until the worker has answered quickly again.
const MAX_SPIN: Duration = Duration::from_micros(100);

/// A script that calls the host in a loop never lets the reader sleep, so after this many spins other tasks get a turn.
const MAX_SPINS_IN_A_ROW: u32 = 8;

/// It is held during a spin, so that at most one thread of the process spins.
static SPINNING: Mutex<()> = Mutex::new(());

/// Counts the reads from all workers.
static READS: AtomicU64 = AtomicU64::new(0);

/// A wait for a worker's next frame.
#[derive(Clone, Copy)]
struct Wait {
    began: Instant,
    reads: u64,
}

impl Wait {
    fn begin() -> Self {
        Self { began: Instant::now(), reads: READS.load(Relaxed) }
    }

    /// Whether it has been short so far, and no other worker has sent anything meanwhile.
    fn is_worth_spinning(self) -> bool {
        self.began.elapsed() < MAX_SPIN && READS.load(Relaxed) == self.reads
    }
}

pub(super) struct FrameReader {
    socket: SocketReader,
    buffer: BytesMut,
    decoder: FrameDecoder,
    /// How many of the worker's bytes have been added to the buffer, modulo 2³².
    received: u32,
    /// How many of those were fetched from its outbox, and have yet to come through the socket as well.
    fetched_early: usize,
    /// Spinning blocks a thread, so it is allowed only if the runtime has another.
    may_spin: bool,
    /// Whether the last wait was worth spinning for.
    was_quick: bool,
    /// How often the reader has spun since it last let other tasks use its thread.
    spins_in_a_row: u32,
}

impl FrameReader {
    pub fn new(socket: SocketReader) -> Self {
        let may_spin = tokio::runtime::Handle::current().metrics().num_workers() > 1;
        Self {
            socket,
            buffer: BytesMut::new(),
            decoder: FrameDecoder::default(),
            received: 0,
            fetched_early: 0,
            may_spin,
            was_quick: false,
            spins_in_a_row: 0,
        }
    }

    /// The next frame, or `None` once the socket has closed. `sent_alone` is notified of each single frame to the worker.
    ///
    /// A worker that dies while writing leaves half a frame. That is dropped, so that it is not reported as the cause.
    /// Cancelling this loses nothing.
    pub async fn next(&mut self, sent_alone: &Notify, file: &SharedFile) -> io::Result<Option<Frame>> {
        loop {
            if let Some(frame) = self.decoder.decode(&mut self.buffer)? {
                return Ok(Some(frame));
            }
            let read = match self.fill(sent_alone).await {
                // This is how the socket ends if the worker has left something unread.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => 0,
                read => read?,
            };
            if read == 0 && !self.fetch_outbox(file) {
                return Ok(None);
            }
            self.drop_repeated(read);
            READS.fetch_add(1, Relaxed);
            // What was read may be the answer that a pending notification announces. The notification is dropped, since
            // a spin would now keep the caller of that answer waiting for this thread.
            sent_alone.notified().now_or_never();
        }
    }

    /// Takes the frames that the worker has finished and not yet written. Says whether there were any.
    pub fn fetch_outbox(&mut self, file: &SharedFile) -> bool {
        let Some(bytes) = file.outbox_after(self.received) else { return false };
        self.buffer.extend_from_slice(&bytes);
        self.received = self.received.wrapping_add(bytes.len() as u32);
        self.fetched_early += bytes.len();
        true
    }

    /// Of the last `read` bytes in the buffer, removes those that were fetched from the outbox before.
    fn drop_repeated(&mut self, read: usize) {
        let repeated = self.fetched_early.min(read);
        self.received = self.received.wrapping_add((read - repeated) as u32);
        if repeated > 0 {
            let start = self.buffer.len() - read;
            self.buffer.copy_within(start + repeated.., start);
            self.buffer.truncate(self.buffer.len() - repeated);
            self.fetched_early -= repeated;
        }
    }

    /// Reads more bytes into the buffer, and gives their number.
    async fn fill(&mut self, sent_alone: &Notify) -> io::Result<usize> {
        let expects_a_frame = sent_alone.notified().now_or_never().is_some();
        if !expects_a_frame {
            self.spins_in_a_row = 0;
            tokio::select! {
                biased;
                () = sent_alone.notified() => {}
                read = self.socket.read(&mut self.buffer) => return read,
            }
        } else if self.spins_in_a_row >= MAX_SPINS_IN_A_ROW {
            self.spins_in_a_row = 1;
            tokio::task::yield_now().await;
        }
        let wait = Wait::begin();
        if let Some(read) = self.spin(wait) {
            return read;
        }
        let read = self.socket.read(&mut self.buffer).await;
        self.was_quick = wait.is_worth_spinning();
        self.spins_in_a_row = 0;
        read
    }

    /// Polls the socket for a moment. Gives `None` if nothing came, or if this is no time to spin.
    ///
    /// Between polls it yields to other processes, such as the worker. Yielding to tokio would move the reader between
    /// threads, which costs as much as sleeping.
    fn spin(&mut self, wait: Wait) -> Option<io::Result<usize>> {
        if !self.may_spin || !self.was_quick {
            return None;
        }
        let _spinning = SPINNING.try_lock()?;
        self.spins_in_a_row += 1;
        // While the socket is registered with tokio's poller, each frame wakes the thread that sleeps there. Leaving the
        // poller costs more than one such wake, so the reader leaves it only at its second spin in a row.
        if self.spins_in_a_row > 1 {
            self.socket.leave_poller();
        }
        while wait.is_worth_spinning() {
            std::thread::yield_now();
            match self.socket.read_now(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return Some(read),
            }
        }
        None
    }
}
