//! The ordered key-value store under plugins' storage, credentials and sessions.
//!
//! A [`Store`] keeps its data in a [`Backend`]. This crate has the one on disk, and the export that moves data between
//! any two. A backend that several runtimes can share also gives them [`Replicas`].

mod archive;
mod disk;
mod format;
mod replicas;
mod store;

pub use disk::Durability;
pub use format::{FORMAT, UPGRADED, check_format, upgrade};
pub use replicas::{Claim, ClaimGuard, Notification, ReplicaId, Replicas};
pub use store::{Backend, Entries, Entry, Existing, Found, Order, Space, Store, Write};
