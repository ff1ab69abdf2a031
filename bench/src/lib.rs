//! The load generator behind `hookyard bench`.
//!
//! It is open-loop: calls are scheduled at a fixed rate, whether or not earlier ones have been answered, and each one's
//! latency counts from its scheduled time. A stall therefore shows in every call that it delayed.
//!
//! A [`Plan`] sends the events of some [`Case`]s to a [`Target`] and gives a [`Report`], which can be printed, written
//! as JSON or as a page, and checked against a [`Gate`].
//!
//! ```
//! # use std::time::Duration;
//! # use hookyard::prelude::*;
//! use hookyard_bench::{Case, Pace, Plan, Target};
//!
//! # #[tokio::main] async fn main() -> Result<()> {
//! # let guard = async |ctx: Context| Ok(ctx.tool().hook(ExecuteBefore, |_| Ok(())).await.map(drop)?);
//! # let runtime = Runtime::builder().plugin("guard", guard).throw_away().start().await?;
//! let target = Target::InProcess(runtime.clone());
//! let cases = Case::for_plugins(&target.plugins().await?);
//! let report = Plan::new(Pace::Rate(1000.0), Duration::from_secs(1)).run(&target, &cases, &drop).await?;
//! println!("{report}");
//! # assert_eq!(report.total.passed, 999);
//! # Ok(()) }
//! ```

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
