//! Telling the user what an install is doing.

use std::fmt;
use std::sync::Arc;

/// News of a slow step. Each `Started` is followed by one `Finished` or `Failed` with the same text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step<'a> {
    /// It has begun. The text reads like "Fetching Bun 1.5.0".
    Started(&'a str),
    /// It is done.
    Finished(&'a str),
    /// It failed or was cancelled.
    Failed(&'a str),
}

/// A callback for the steps of an install. It is not called for what is in the cache. The default does nothing.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(Step) + Send + Sync>);

impl Progress {
    /// Reports each step to `report`.
    pub fn new(report: impl Fn(Step) + Send + Sync + 'static) -> Self {
        Self(Arc::new(report))
    }

    pub(super) fn start<'a>(&'a self, text: &'a str) -> Running<'a> {
        (self.0)(Step::Started(text));
        Running { progress: self, text, end: Step::Failed(text) }
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Progress").finish_non_exhaustive()
    }
}

/// A step under way, which has failed unless it is finished.
pub(super) struct Running<'a> {
    progress: &'a Progress,
    text: &'a str,
    end: Step<'a>,
}

impl Running<'_> {
    pub fn finish(mut self) {
        self.end = Step::Finished(self.text);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        (self.progress.0)(self.end);
    }
}
