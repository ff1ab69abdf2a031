//! What exists only on Unix: descriptors, signals, permissions of files, and all of [`hookyard_api::unix`].

mod descriptors;
mod files;
mod signals;
mod socket;

pub use descriptors::{Pipe, Socket, discard_typed, hand_down, pipe};
pub use files::{private_log, usual_permissions};
pub use hookyard_api::unix::*;
pub use signals::{ending_signal, stop_signal};
pub use socket::{SocketReader, SocketWriter};
