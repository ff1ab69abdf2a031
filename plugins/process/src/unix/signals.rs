//! Signals, to this process and to its children.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use tokio::signal::unix::{SignalKind, signal};

/// Catches SIGTERM and Ctrl-C from now on, and resolves at the first.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The number of the signal that ended a child, if one did.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
