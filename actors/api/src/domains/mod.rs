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

use hookyard_kernel::Registry;

use crate::{Api, Operation};

/// Registers the domains. The order matters: a domain must come after those that it reads.
pub(crate) fn registry(api: &Api) -> Registry {
    Registry::default()
        .domain::<agent::AgentEditor>()
        .domain::<command::CommandEditor>()
        .domain::<integration::IntegrationEditor>()
        .domain::<provider::ProviderEditor>()
        .domain_with::<model::ModelEditor>(api.clone())
        .domain::<driver::DriverEditor>()
        .domain::<tool::ToolEditor>()
        .domain::<mcp::McpEditor>()
        .domain_with::<reference::ReferenceEditor>(api.location().directory.clone())
        .domain::<rpc::RpcEditor>()
        .domain::<skill::SkillEditor>()
        .domain::<vcs::VcsEditor>()
        .domain::<websearch::WebSearchEditor>()
        .domain::<worktree::WorktreeEditor>()
}

pub(crate) fn operations() -> Vec<Operation> {
    let groups = [
        agent::operations(),
        command::operations(),
        integration::operations(),
        provider::operations(),
        model::operations(),
        driver::operations(),
        tool::operations(),
        mcp::operations(),
        reference::operations(),
        rpc::operations(),
        skill::operations(),
        vcs::operations(),
        websearch::operations(),
        worktree::operations(),
    ];
    groups.into_iter().flatten().collect()
}
