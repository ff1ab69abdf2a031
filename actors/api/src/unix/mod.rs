//! Everything that exists only on Unix. A port to another system replaces this module, and the `pty-process` crate.

mod descriptors;
mod files;
mod group;
mod secrets;
mod signals;
mod socket;
mod stat;

pub use descriptors::{Pipe, Socket, discard_typed, hand_down, pipe};
pub use files::{private_log, usual_permissions};
pub use group::ProcessGroup;
pub use group::session_sweeper;
pub use secrets::inheritable_environment;
pub use signals::{ending_signal, stop_signal};
pub use socket::{SocketReader, SocketWriter};
pub use stat::Usage;
pub use stat::foreground;
