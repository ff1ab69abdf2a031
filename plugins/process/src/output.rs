//! What a process prints. All of it is read, so that printing never blocks, but only so much is logged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is logged in pieces.
const LINE_BYTES: u64 = 8 << 10;
const LINES_PER_SECOND: usize = 200;
const LINES_KEPT: usize = 20;

/// Logs the lines that a process prints, and keeps the last few.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Lines>>);

struct Lines {
    name: String,
    last: VecDeque<String>,
    /// When the current second began, and how many lines have been printed in it.
    second: Instant,
    in_second: usize,
}

impl Output {
    pub(crate) fn new(name: &str) -> Self {
        let lines = Lines { name: name.to_owned(), last: VecDeque::new(), second: Instant::now(), in_second: 0 };
        Self(Arc::new(Mutex::new(lines)))
    }

    /// Reads a pipe from the process to its end, in a task of its own.
    pub fn log(&self, pipe: impl AsyncRead + Unpin + Send + 'static) {
        tokio::spawn(self.clone().read(pipe));
    }

    /// Sets the name that lines are logged under. A plugin's id is not known until it has been imported.
    pub fn rename(&self, name: &str) {
        name.clone_into(&mut self.0.lock().name);
    }

    /// The last lines, oldest first.
    pub fn last(&self) -> Vec<String> {
        self.0.lock().last.iter().cloned().collect()
    }

    async fn read(self, pipe: impl AsyncRead + Unpin) {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while (&mut pipe).take(LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            self.0.lock().add(String::from_utf8_lossy(&line).trim_end());
            line.clear();
            tokio::task::consume_budget().await;
        }
    }
}

impl Lines {
    fn add(&mut self, line: &str) {
        if self.second.elapsed() > Duration::from_secs(1) {
            self.second = Instant::now();
            self.in_second = 0;
        }
        self.in_second += 1;
        if self.in_second <= LINES_PER_SECOND {
            tracing::info!(plugin = self.name, "{line}");
        } else if self.in_second == LINES_PER_SECOND + 1 {
            tracing::warn!(
                plugin = self.name,
                "it prints over {LINES_PER_SECOND} lines a second; the rest are not logged"
            );
        }
        if self.last.len() == LINES_KEPT {
            self.last.pop_front();
        }
        self.last.push_back(line.to_owned());
    }
}
