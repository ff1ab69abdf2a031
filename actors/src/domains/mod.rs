//! The domains of the plugin API. Each file has one domain's entries, rules, reads and operations.

pub mod agent;
pub mod command;
pub mod driver;
pub mod integration;
pub mod mcp;
pub mod model;
pub mod provider;
pub mod reference;
pub mod rpc;
pub mod skill;
pub mod tool;
pub mod vcs;
pub mod websearch;
pub mod worktree;

use std::sync::Weak;

use crate::domain::{Domains, Handle};
use crate::hub::Hub;
use crate::operation::Operation;

/// Lists each domain's module and editor. A domain comes after those that it reads.
macro_rules! domains {
    ($($module:ident::$editor:ident,)*) => {
        pub(crate) fn start(hub: &Weak<Hub>) -> Domains {
            Domains::new(vec![$(Handle::<$module::$editor>::start(hub),)*])
        }

        pub(crate) fn operations() -> Vec<Operation> {
            [$($module::operations(),)*].into_iter().flatten().collect()
        }
    };
}

domains! {
    agent::AgentEditor,
    command::CommandEditor,
    integration::IntegrationEditor,
    provider::ProviderEditor,
    model::ModelEditor,
    driver::DriverEditor,
    tool::ToolEditor,
    mcp::McpEditor,
    reference::ReferenceEditor,
    rpc::RpcEditor,
    skill::SkillEditor,
    vcs::VcsEditor,
    websearch::WebSearchEditor,
    worktree::WorktreeEditor,
}
