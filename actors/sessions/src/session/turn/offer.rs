//! Which tools a request offers, before and after the `context` hook.

use std::sync::Arc;

use hookyard_api::domains::agent::Agent;
use hookyard_api::domains::tool::{Tool, Toolset};
use hookyard_api::hook::events::OfferedTool;
use hookyard_api::permission::Rule;
use hookyard_kernel::Object;
use hookyard_kernel::wire::Shared;
use indexmap::IndexMap;

use crate::session::SessionInfo;

type Entries = Shared<IndexMap<String, OfferedTool>>;

/// The tools that may be offered. While they stay the same so do the entries, and workers are not sent them again.
#[derive(Default)]
pub(super) struct Menu {
    allowed: Arc<Toolset>,
    entries: Entries,
}

impl Menu {
    /// Offers the tools that the rules do not deny outright.
    pub fn offer(&mut self, tools: &Toolset, agent: &Agent, session: &SessionInfo) -> Entries {
        let rules = || agent.permissions.iter().chain(session.permissions.iter().flatten());
        let allowed = || tools.tools.iter().filter(|(_, tool)| !Rule::denies_outright(rules(), tool.action()));
        let is_same = allowed().map(|(_, tool)| Arc::as_ptr(tool)).eq(self.allowed.tools.values().map(Arc::as_ptr));
        if !is_same || tools.revision != self.allowed.revision {
            let named = allowed().map(|(name, tool)| (name.clone(), tool.clone())).collect();
            self.allowed = Arc::new(Toolset { tools: named, revision: tools.revision, ..Toolset::default() });
            self.entries = IndexMap::from_iter(allowed().map(|(name, tool)| (name.clone(), describe(tool)))).into();
        }
        self.entries.clone()
    }

    /// Drops the entries that hooks invented, and gives the tools behind the rest.
    ///
    /// An entry under a new name that is just like one that has gone was moved there, which renames its tool.
    pub fn settle(&self, entries: &mut Entries) -> Arc<Toolset> {
        if entries.number() == self.entries.number() {
            return self.allowed.clone();
        }
        let mut gone: Vec<_> = self.allowed.tools.values().filter(|tool| !entries.contains_key(&tool.id)).collect();
        let mut toolset = Toolset { revision: self.allowed.revision, ..Toolset::default() };
        entries.retain(|name, entry| {
            let moved = || gone.iter().position(|tool| self.entries[&tool.id] == *entry).map(|at| gone.remove(at));
            let tool = self.allowed.tools.get(name).or_else(moved);
            tool.map(|tool| toolset.tools.insert(name.clone(), tool.clone())).is_some()
        });
        Arc::new(toolset)
    }
}

fn describe(tool: &Tool) -> OfferedTool {
    OfferedTool { description: tool.description.clone(), input: tool.input.json().clone(), extra: Object::new() }
}
