//! Which tools a request offers, before and after the `context` hook.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::Object;
use crate::domains::agent::Agent;
use crate::domains::tool::{Tool, Toolset};
use crate::hook::events::OfferedTool;
use crate::permission::Rule;
use crate::session::SessionInfo;

/// The tools of the request being made.
#[derive(Default)]
pub(super) struct Menu {
    allowed: IndexMap<String, Arc<Tool>>,
}

impl Menu {
    /// Offers the tools that the rules do not deny outright.
    pub fn offer(
        &mut self,
        tools: Arc<Toolset>,
        agent: &Agent,
        session: &SessionInfo,
    ) -> IndexMap<String, OfferedTool> {
        let rules = || agent.permissions.iter().chain(session.permissions.iter().flatten());
        let allowed = tools.tools.iter().filter(|(_, tool)| !Rule::denies_outright(rules(), tool.action()));
        self.allowed = allowed.map(|(name, tool)| (name.clone(), tool.clone())).collect();
        self.allowed.iter().map(|(name, tool)| (name.clone(), describe(tool))).collect()
    }

    /// Drops the entries that hooks invented, and gives the tools behind the rest.
    ///
    /// An entry under a new name that is just like one that has gone was moved there, which renames its tool.
    pub fn settle(&self, entries: &mut IndexMap<String, OfferedTool>) -> Arc<Toolset> {
        let mut gone: Vec<_> = self.allowed.values().filter(|tool| !entries.contains_key(&tool.id)).collect();
        let mut toolset = Toolset::default();
        entries.retain(|name, entry| {
            let moved = || gone.iter().position(|tool| describe(tool) == *entry).map(|at| gone.remove(at));
            let tool = self.allowed.get(name).or_else(moved);
            tool.map(|tool| toolset.tools.insert(name.clone(), tool.clone())).is_some()
        });
        Arc::new(toolset)
    }
}

fn describe(tool: &Tool) -> OfferedTool {
    OfferedTool { description: tool.description.clone(), input: tool.input.json().clone(), extra: Object::new() }
}
