//! Reading a worker's frames.
//!
//! Waking a core that has gone idle takes longer than most answers do. So after a lone frame to a worker that has been
//! answering promptly, the reader keeps a *vigil*: it polls the socket for a moment instead of sleeping. While other
//! workers are busy too, cores are not idle, and a vigil would only take time from them.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use futures::FutureExt;
use hookyard_actors::unix::SocketReader;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::codec::Decoder;

use crate::frame::{Frame, FrameDecoder};

/// The longest vigil. A worker that takes longer gets none until it has been prompt again.
const VIGIL: Duration = Duration::from_micros(100);

/// A script that calls the host in a loop never lets the reader sleep, so after this many vigils other tasks get a turn.
const STREAK: u32 = 8;

/// Held during a vigil, so that they take at most one thread of the process.
static WATCHMAN: Mutex<()> = Mutex::new(());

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

    /// Whether it has been short so far, and no other worker has been heard from.
    fn is_worth_a_vigil(self) -> bool {
        self.began.elapsed() < VIGIL && READS.load(Relaxed) == self.reads
    }
}

pub(super) struct Inlet {
    socket: SocketReader,
    buffer: BytesMut,
    decoder: FrameDecoder,
    /// A vigil must leave the runtime another thread.
    may_watch: bool,
    /// Whether the last wait was worth a vigil.
    is_prompt: bool,
    /// How many vigils have been kept since the reader last let go of its thread.
    streak: u32,
}

impl Inlet {
    pub fn new(socket: SocketReader) -> Self {
        let may_watch = tokio::runtime::Handle::current().metrics().num_workers() > 1;
        Self {
            socket,
            buffer: BytesMut::new(),
            decoder: FrameDecoder::default(),
            may_watch,
            is_prompt: false,
            streak: 0,
        }
    }

    /// The next frame, until the socket closes. `sent_alone` tells of each lone frame to the worker.
    ///
    /// A worker that dies while writing leaves half a frame, which is dropped: it is not the cause of its death.
    pub async fn next(&mut self, sent_alone: &Notify) -> io::Result<Option<Frame>> {
        loop {
            if let Some(frame) = self.decoder.decode(&mut self.buffer)? {
                return Ok(Some(frame));
            }
            if self.fill(sent_alone).await? == 0 {
                return Ok(None);
            }
            READS.fetch_add(1, Relaxed);
            // What has come may be the answer to that frame, and its caller is next in line for this thread.
            sent_alone.notified().now_or_never();
        }
    }

    async fn fill(&mut self, sent_alone: &Notify) -> io::Result<usize> {
        if sent_alone.notified().now_or_never().is_none() {
            self.streak = 0;
            tokio::select! {
                biased;
                () = sent_alone.notified() => {}
                read = self.socket.read(&mut self.buffer) => return read,
            }
        } else if self.streak >= STREAK {
            self.streak = 1;
            tokio::task::yield_now().await;
        }
        let wait = Wait::begin();
        if let Some(read) = self.keep_vigil(wait) {
            return read;
        }
        let read = self.socket.read(&mut self.buffer).await;
        (self.is_prompt, self.streak) = (wait.is_worth_a_vigil(), 0);
        read
    }

    /// It yields to other processes, such as the worker. Yielding to tokio would move the reader between threads, which
    /// costs as much as sleeping.
    fn keep_vigil(&mut self, wait: Wait) -> Option<io::Result<usize>> {
        let _watchman = (self.may_watch && self.is_prompt).then(|| WATCHMAN.try_lock())??;
        self.streak += 1;
        // Each frame would otherwise wake the thread that sleeps in the poller. For a single one, that costs less.
        if self.streak > 1 {
            self.socket.leave_poller();
        }
        while wait.is_worth_a_vigil() {
            std::thread::yield_now();
            match self.socket.read_now(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return Some(read),
            }
        }
        None
    }
}
