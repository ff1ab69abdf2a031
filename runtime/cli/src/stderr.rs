//! Writing to stderr without ever waiting for its reader.
//!
//! Text is queued, and one thread writes it. If nobody reads, only that thread waits, and text that does not fit in the
//! queue is dropped. `tracing_appender::non_blocking` works alike, but limits the number of lines and not their bytes.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::terminal::BARS;

/// Log lines are dropped when this many bytes are waiting.
const LOG_LIMIT: usize = 8 << 20;

/// The command's own messages have more room, so that a full log does not push out its final error.
const MESSAGE_LIMIT: usize = LOG_LIMIT + (1 << 20);

/// How much is written at once. A pipe takes this much in one piece, and a slow reader is seen to make progress.
const PIECE: usize = 4096;

/// If one piece takes this long to write, nobody is reading.
const STALL: Duration = Duration::from_secs(2);

/// The longest that [`flush`] waits for a reader that is slow but has not stopped.
const MAX_FLUSH: Duration = Duration::from_secs(30);

struct Queue {
    text: Vec<u8>,
    /// The bytes in `text`, and those that the writer has taken but not yet written.
    unwritten: usize,
    /// How many lines were dropped since the log last said so.
    dropped: u64,
    /// When the writer began the piece that it is writing.
    writing_since: Option<Instant>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { text: Vec::new(), unwritten: 0, dropped: 0, writing_since: None });
static FILLED: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

thread_local! {
    static IS_WRITER: Cell<bool> = const { Cell::new(false) };
}

/// The writer for the log. Each call of `write` is one line, which is queued or dropped whole.
pub struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // The writer's own line, which reports the dropped ones, must get through.
        push(line, if IS_WRITER.get() { usize::MAX } else { LOG_LIMIT });
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Queues text that is not part of the log.
pub fn print(text: impl Display) {
    push(text.to_string().as_bytes(), MESSAGE_LIMIT);
}

/// Like [`print()`], with a line break.
pub fn print_line(text: impl Display) {
    print(format_args!("{text}\n"));
}

/// Waits until all that is queued has been written, or until it is clear that nobody is reading.
pub fn flush() {
    let began = Instant::now();
    let mut queue = QUEUE.lock();
    while queue.unwritten > 0 {
        let stalled_at = queue.writing_since.unwrap_or_else(Instant::now) + STALL;
        let deadline = stalled_at.min(began + MAX_FLUSH);
        if Instant::now() >= deadline {
            return;
        }
        EMPTIED.wait_until(&mut queue, deadline);
    }
}

fn push(text: &[u8], limit: usize) {
    static START_WRITER: Once = Once::new();
    START_WRITER.call_once(|| {
        std::thread::spawn(write_forever);
    });

    let mut queue = QUEUE.lock();
    if queue.unwritten + text.len() > limit {
        queue.dropped += 1;
        hookyard_server::count_dropped_log_line();
    } else {
        queue.text.extend_from_slice(text);
        queue.unwritten += text.len();
    }
    FILLED.notify_one();
}

fn write_forever() {
    IS_WRITER.set(true);
    let is_terminal = io::stderr().is_terminal();
    loop {
        let mut queue = QUEUE.lock();
        FILLED.wait_while(&mut queue, |queue| queue.text.is_empty() && queue.dropped == 0);
        let text = std::mem::take(&mut queue.text);
        drop(queue);

        let mut rest = &text[..];
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(piece_length(rest));
            QUEUE.lock().writing_since = Some(Instant::now());
            // A reader that has gone is no reason to stop.
            let write = || io::stderr().write_all(piece).ok();
            if is_terminal {
                BARS.suspend(write)
            } else {
                write()
            };
            rest = after;
        }

        // This is queued before the text counts as written, so that `flush` waits for it too.
        let dropped = std::mem::take(&mut QUEUE.lock().dropped);
        if dropped > 0 {
            tracing::warn!(dropped, "log lines were dropped, because they came faster than stderr was read");
        }
        let mut queue = QUEUE.lock();
        queue.unwritten -= text.len();
        queue.writing_since = None;
        if queue.unwritten == 0 {
            EMPTIED.notify_all();
        }
    }
}

/// A piece ends at a line break where it can, so that other output to the same place does not land inside a line.
fn piece_length(text: &[u8]) -> usize {
    if text.len() <= PIECE {
        return text.len();
    }
    match text[..PIECE].iter().rposition(|byte| *byte == b'\n') {
        Some(line_break) => line_break + 1,
        None => PIECE,
    }
}
