//! The load generator behind `hookyard bench`.
//!
//! It is open-loop: calls fall due at a fixed rate whatever became of earlier ones, and each one's latency counts from
//! when it was due. A stall therefore shows in every call that it held up.
//!
//! A [`Plan`] sends the events of some [`Case`]s to a [`Target`] and gives a [`Report`], which can be printed, written
//! as JSON or as a page, and held against a [`Gate`].

mod events;
mod gate;
mod html;
mod pacer;
mod plan;
pub mod report;
mod search;
mod table;
mod tally;
mod target;
mod trial;
mod watch;

pub use events::Case;
pub use gate::Gate;
pub use plan::{Pace, Plan, Progress};
pub use report::Report;
pub use target::{Remote, Target};
