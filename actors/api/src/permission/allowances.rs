//! What "always" replies have allowed, by session.

use indexmap::IndexMap;

use super::{Action, Effect, Rule};

/// The most bytes that the allowances of all sessions take. A session may never be deleted, so they need a limit.
const MAX_BYTES: usize = 8 << 20;

/// Roughly what one allowance takes besides its text, with its share of the map.
const OVERHEAD_BYTES: usize = 256;

enum Allowance {
    Pattern(Rule),
    /// A resource that was allowed as it is, so a `*` in it is not a wildcard.
    Exactly {
        action: String,
        resource: String,
    },
}

impl Allowance {
    fn covers(&self, wanted_action: &str, wanted_resource: &str) -> bool {
        match self {
            Self::Pattern(rule) => rule.matches(wanted_action, wanted_resource),
            Self::Exactly { action, resource } => action == wanted_action && resource == wanted_resource,
        }
    }

    fn bytes(&self) -> usize {
        let (Self::Pattern(Rule { action, resource, .. }) | Self::Exactly { action, resource }) = self;
        OVERHEAD_BYTES + action.len() + resource.len()
    }
}

/// The allowances of all sessions.
///
/// Past [`MAX_BYTES`], it forgets the sessions whose last "always" reply is oldest. That is safe: they are asked again.
#[derive(Default)]
pub(super) struct Allowances {
    /// The session with the latest reply is last.
    by_session: IndexMap<String, Vec<Allowance>>,
    bytes: usize,
}

impl Allowances {
    /// Allows the action's `save` patterns in this session, or else just its resources.
    pub fn add(&mut self, session_id: &str, Action { action, resources, save, .. }: Action) {
        let added: Vec<_> = match save {
            Some(patterns) => {
                patterns.iter().map(|pattern| Allowance::Pattern(Rule::new(&action, pattern, Effect::Allow))).collect()
            }
            None => {
                resources.into_iter().map(|resource| Allowance::Exactly { action: action.clone(), resource }).collect()
            }
        };
        if added.is_empty() {
            return;
        }
        self.bytes += total_bytes(&added);
        let mut allowances = self.by_session.shift_remove(session_id).unwrap_or_default();
        allowances.extend(added);
        self.by_session.insert(session_id.into(), allowances);

        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = self.by_session.shift_remove_index(0)
        {
            self.bytes -= total_bytes(&oldest);
        }
    }

    pub fn covers(&self, session_id: &str, action: &str, resource: &str) -> bool {
        let Some(allowances) = self.by_session.get(session_id) else { return false };
        allowances.iter().any(|allowance| allowance.covers(action, resource))
    }

    pub fn forget(&mut self, session_id: &str) {
        if let Some(allowances) = self.by_session.shift_remove(session_id) {
            self.bytes -= total_bytes(&allowances);
        }
    }
}

fn total_bytes(allowances: &[Allowance]) -> usize {
    allowances.iter().map(Allowance::bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A command of which three fit within the limit, and four do not.
    fn large_command() -> String {
        "x".repeat(MAX_BYTES / 4)
    }

    #[test]
    fn past_the_limit_the_session_with_the_oldest_reply_is_forgotten() {
        let command = large_command();
        let mut allowances = Allowances::default();
        for session in ["a", "b", "c"] {
            allowances.add(session, Action::new("shell", [&command]));
        }
        allowances.add("a", Action::new("shell", ["ls"]));
        allowances.add("d", Action::new("shell", [&command]));

        let covered = ["a", "b", "c", "d"].map(|session| allowances.covers(session, "shell", &command));
        assert_eq!(covered, [true, false, true, true]);
    }

    #[test]
    fn a_deleted_session_gives_its_room_back() {
        let command = large_command();
        let mut allowances = Allowances::default();
        allowances.add("kept", Action::new("shell", [&command]));
        for _ in 0..10 {
            allowances.add("deleted", Action::new("shell", [&command]));
            allowances.forget("deleted");
        }
        assert!(allowances.covers("kept", "shell", &command));
        assert!(!allowances.covers("deleted", "shell", &command));
    }
}
