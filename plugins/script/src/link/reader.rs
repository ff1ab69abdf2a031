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
            may_spin,
            was_quick: false,
            spins_in_a_row: 0,
        }
    }

    /// The next frame, or `None` once the socket has closed. `sent_alone` is notified of each single frame to the worker.
    ///
    /// A worker that dies while writing leaves half a frame. That is dropped, so that it is not reported as the cause.
    pub async fn next(&mut self, sent_alone: &Notify) -> io::Result<Option<Frame>> {
        loop {
            if let Some(frame) = self.decoder.decode(&mut self.buffer)? {
                return Ok(Some(frame));
            }
            if self.fill(sent_alone).await? == 0 {
                return Ok(None);
            }
            READS.fetch_add(1, Relaxed);
            // What was read may be the answer that a pending notification announces. The notification is dropped, since
            // a spin would now keep the caller of that answer waiting for this thread.
            sent_alone.notified().now_or_never();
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
