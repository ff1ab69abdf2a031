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

/// The tools that may be offered. While the tools stay the same, the entries are reused, so that workers are not sent
/// them again.
#[derive(Default)]
pub(super) struct OfferedTools {
    allowed: Arc<Toolset>,
    entries: Entries,
}

impl OfferedTools {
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
    /// If an entry has a new name and equals one that has gone, a hook has moved it. The tool then has the new name.
    pub fn resolve(&self, entries: &mut Entries) -> Arc<Toolset> {
        if entries.number() == self.entries.number() {
            return self.allowed.clone();
        }
        let mut gone: Vec<_> = self.allowed.tools.values().filter(|tool| !entries.contains_key(&tool.id)).collect();
        let mut toolset = Toolset { revision: self.allowed.revision, ..Toolset::default() };
        entries.retain(|name, entry| {
            let tool = match self.allowed.tools.get(name) {
                Some(tool) => tool,
                None => match gone.iter().position(|tool| self.entries[&tool.id] == *entry) {
                    Some(at) => gone.remove(at),
                    None => return false,
                },
            };
            toolset.tools.insert(name.clone(), tool.clone());
            true
        });
        Arc::new(toolset)
    }
}

fn describe(tool: &Tool) -> OfferedTool {
    OfferedTool { description: tool.description.clone(), input: tool.input.json().clone(), extra: Object::new() }
}
