//! Trying one Rust plugin in a test, with no config, no model and nothing left on disk.
//!
//! ```
//! use hookyard::prelude::*;
//! use hookyard::testing::Trial;
//! use serde_json::json;
//!
//! async fn read_only(ctx: Context) -> Result<()> {
//!     ctx.tool().hook(ExecuteBefore, |call| match call.tool.as_str() {
//!         "read" => Ok(()),
//!         _ => Err(ToolError::new("read only")),
//!     }).await?;
//!     Ok(())
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<()> {
//! let trial = Trial::start(read_only).await?;
//! let refusal = trial.fire("tool.execute.before", json!({ "tool": "write", "input": {} })).await.unwrap_err();
//! assert_eq!(refusal.message(), "read only");
//! # Ok(())
//! # }
//! ```

use std::ops::Deref;

use hookyard_api::domains::tool::{ToolCall, ToolResult};
use hookyard_kernel::plugin::Plugin;
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, Object};
use hookyard_sessions::plugin::Spec;
use serde_json::Value;

use crate::{Context, Runtime, StartError};

/// The id of the plugin in a [`Trial`].
pub const ID: &str = "under-test";

/// One plugin beside the built-in ones, on a throw-away store. It derefs to its [`Runtime`], and stops when dropped.
#[derive(Debug)]
pub struct Trial(Runtime);

impl Trial {
    /// Starts a plugin that takes no options.
    pub async fn start(plugin: impl Plugin<Context>) -> Result<Self, StartError> {
        Self::with_options(plugin, Object::new()).await
    }

    /// Starts a plugin with these options.
    pub async fn with_options(plugin: impl Plugin<Context>, options: Object) -> Result<Self, StartError> {
        Runtime::builder().spec(Spec::new(ID, plugin).options(options)).throw_away().start().await.map(Self)
    }

    /// Sends an event down a chain as `hookyard fire` does, and gives it as the last stage left it.
    pub async fn fire(&self, hook: &str, event: Value) -> Result<Value, Error> {
        let mut event = self.hooks().table().find(hook)?.parse(Payload::plain(&event)?)?;
        event.run(self).await?;
        event.to_whole_json().await?.decode()
    }

    /// Makes one whole tool call, with its hooks and its permission check.
    pub async fn call(&self, tool: &str, input: Value) -> Result<ToolResult, Error> {
        self.tool().call(ToolCall::new(tool, input)).await
    }

    /// What `hookyard check` would say is wrong with the plugin.
    pub fn problems(&self) -> Vec<String> {
        let plugin = self.plugin().list().into_iter().filter(|plugin| plugin.id == ID);
        plugin.flat_map(|plugin| plugin.last_cause.into_iter().chain(plugin.warnings)).collect()
    }
}

impl Deref for Trial {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.0
    }
}
