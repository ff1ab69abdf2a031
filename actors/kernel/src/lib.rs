//! Hook chains, domains and supervised plugins. This crate knows no hook and no domain by name: you declare your own.
//!
//! - A [hook] is a point at which plugins may edit or refuse an event. Their stages form an ordered chain.
//! - A [domain] is state that plugins build together. An actor replays their transforms and publishes a snapshot.
//! - A [plugin] is an async function of a [`Context`]. It is restarted when it crashes, and calls wait for it meanwhile.
//!
//! ```
//! use hookyard_kernel::hook::{Event, Rejection};
//! use hookyard_kernel::plugin::Spec;
//! use hookyard_kernel::{Context, Kernel, Registry, Result, hooks};
//!
//! #[derive(Clone, serde::Serialize, serde::Deserialize)]
//! pub struct Deploy {
//!     target: String,
//! }
//!
//! impl Event for Deploy {}
//!
//! hooks! {
//!     /// may edit a deployment, or reject it.
//!     BeforeDeploy(Deploy) = "deploy.before", fails: Rejection;
//! }
//!
//! async fn not_to_production(ctx: Context) -> Result<()> {
//!     ctx.hooks().hook(BeforeDeploy, |deploy| match deploy.target.as_str() {
//!         "production" => Err(Rejection::new("use the release pipeline")),
//!         _ => Ok(()),
//!     }).await?;
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<()> {
//!     let kernel = Kernel::open(Registry::default().hook(BeforeDeploy)).await?;
//!     kernel.apply(vec![Spec::new("not-to-production", not_to_production)]).await?;
//!
//!     let mut deploy = Deploy { target: "production".into() };
//!     let refusal = kernel.context().hooks().run(BeforeDeploy, &mut deploy).await.unwrap_err();
//!     assert_eq!(refusal.plugin(), Some("not-to-production"));
//!     Ok(())
//! }
//! ```
//!
//! It has no storage, no config files, no HTTP and no script plugins. The `hookyard` crate adds those.

pub mod bus;
pub mod domain;
pub mod error;
pub mod hook;
pub mod id;
pub mod operation;
pub mod plugin;
pub mod wire;

mod context;
mod hub;
mod kernel;
mod planner;
mod registry;

pub use context::{Context, Registration};
pub use error::{Error, ErrorKind, Missing, Result};
pub use kernel::Kernel;
pub use registry::Registry;

/// A JSON object, for what really is free-form and for fields that pass through unread.
pub type Object = serde_json::Map<String, serde_json::Value>;
