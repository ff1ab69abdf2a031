//! Watching a worker that owes answers and sends nothing.
//!
//! It may be busy with a slow call, while the answers to earlier ones wait in its outbox. It may also be beginning one
//! call after another, which shows that it does not hang.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Link;

/// How often such a worker is looked at. A finished answer is fetched within twice this time.
const TICK: Duration = Duration::from_millis(10);

impl Link {
    /// Runs for as long as the link does, and sleeps while no call waits.
    pub(super) async fn watch_progress(self: Arc<Self>) {
        let mut last_begun = 0;
        loop {
            self.call_waits.notified().await;
            *self.last_progress.lock() = Instant::now();
            while self.keeps_watching() {
                let signs_before = self.signs_of_life();
                tokio::time::sleep(TICK).await;
                if self.signs_of_life() == signs_before
                    && let Some(header) = self.shared_file.header()
                {
                    if header.outbox_start != header.outbox_end {
                        self.wake_reader.notify_one();
                    }
                    if header.last_begun != last_begun {
                        last_begun = header.last_begun;
                        self.signs_of_life.fetch_add(1, Relaxed);
                    }
                }
                if self.signs_of_life() != signs_before {
                    *self.last_progress.lock() = Instant::now();
                }
            }
        }
    }

    fn keeps_watching(&self) -> bool {
        let mut state = self.state.lock();
        state.is_watched = !state.pending.is_empty();
        state.is_watched
    }

    /// A number that grows when the worker sends a frame or begins a call.
    pub fn signs_of_life(&self) -> u64 {
        self.signs_of_life.load(Relaxed)
    }

    /// For how long calls have waited without any sign of life.
    pub(super) fn silent_for(&self) -> Duration {
        self.last_progress.lock().elapsed()
    }
}
