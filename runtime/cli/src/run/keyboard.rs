//! Reads answers from the terminal, and only while one is wanted: a job in the background that read it would be stopped.

use std::io::{IsTerminal, stderr, stdin};

use tokio::task::JoinHandle;

/// Whether there is somebody to ask.
pub fn is_there() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

#[derive(Default)]
pub struct Keyboard(Option<JoinHandle<Option<String>>>);

impl Keyboard {
    /// Begins to wait for a line. What was typed before is dropped, since it was no answer to this question.
    pub fn listen(&mut self) {
        hookyard::unix::discard_typed();
        if self.0.as_ref().is_none_or(JoinHandle::is_finished) {
            self.0 = Some(tokio::task::spawn_blocking(|| stdin().lines().next()?.ok()));
        }
    }

    /// The line that is listened for, or `None` after Ctrl-D. Cancelling this loses nothing.
    pub async fn line(&mut self) -> Option<String> {
        let Some(reading) = &mut self.0 else { return std::future::pending().await };
        let line = reading.await;
        self.0 = None;
        line.ok().flatten()
    }
}
