//! What the plugins that follow files need from the host.

use std::path::PathBuf;

/// Notices changes to files and folders, whether or not they exist yet.
pub trait FileWatch: Sized + Send + 'static {
    /// Starts to watch these paths. For a folder, its children and grandchildren count.
    fn start(paths: Vec<PathBuf>) -> std::io::Result<Self>;

    /// Waits for a change. Cancelling it loses none.
    fn next(&mut self) -> impl Future<Output = ()> + Send;
}

/// Notices nothing, for a host that does not follow files.
pub struct Unwatched;

impl FileWatch for Unwatched {
    fn start(_: Vec<PathBuf>) -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) {
        std::future::pending().await
    }
}

/// Starts a watch. The system has only so many, and to go without one is no reason for a plugin to fail.
pub(crate) fn start<W: FileWatch>(what: &str, paths: Vec<PathBuf>) -> Option<W> {
    W::start(paths).inspect_err(|cause| tracing::warn!("changes to {what} will not be noticed: {cause}")).ok()
}
