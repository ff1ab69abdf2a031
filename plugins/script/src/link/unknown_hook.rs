//! Reporting a hook that does not exist, and telling a misspelling from a hook that hookyard lacks.

use hookyard_api::hook::NamedHook;
use hookyard_sessions::Context;
use schemars::JsonSchema;
use serde::Deserialize;
use strsim::damerau_levenshtein;

/// The v2 hooks that run inside a worker, and so have no chain in the host.
const WORKER_HOOKS: [&str; 2] = ["aisdk.sdk", "aisdk.language"];

/// A longer name is cut to this many characters before it is compared.
const MAX_NAME: usize = 100;

/// A hook that a script tried to register.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct UnknownHook {
    name: String,
    /// It is there if the plugin is written for v1, whose hooks only the worker knows.
    v1: Option<V1Hooks>,
}

#[derive(Deserialize, JsonSchema)]
struct V1Hooks {
    /// Every hook of v1.
    known: Vec<String>,
    /// The hooks that the plugin has.
    registered: Vec<String>,
    /// The file and line of the unknown one.
    place: String,
}

impl UnknownHook {
    pub fn of_v2(name: String) -> Self {
        Self { name, v1: None }
    }

    /// A misspelt hook is a fatal defect, since its author believes that it is in force. Any other is a plain defect.
    pub fn report(self, ctx: &Context) {
        let name: String = self.name.chars().take(MAX_NAME).collect();
        let known: Vec<&str> = match &self.v1 {
            Some(v1) => v1.known.iter().map(String::as_str).collect(),
            None => ctx.hooks().table().all().map(NamedHook::name).chain(WORKER_HOOKS).collect(),
        };
        let nearest = known.into_iter().min_by_key(|known| (!is_near_miss(&name, known), distance(&name, known)));
        let nearest = nearest.unwrap_or_default();
        let mut defect = format!("a hook will never run: there is no hook \"{name}\"; the nearest is \"{nearest}\"");
        let mut is_fatal = is_near_miss(&name, nearest);
        if let Some(v1) = &self.v1 {
            defect = format!("{}: {defect}", v1.place);
            // A plugin may new one hook under two names, to suit several versions of OpenCode.
            is_fatal &= !v1.registered.iter().any(|registered| registered == nearest);
        }
        if is_fatal {
            ctx.report_fatal_defect(defect);
        } else {
            ctx.report_defect(defect);
        }
    }
}

/// Whether `written` is `real` with a slip of the keyboard, in another case, or with a missing or wrong domain.
fn is_near_miss(written: &str, real: &str) -> bool {
    let (written, real) = (without_experimental(written), without_experimental(real));
    let allowed_slips = if letters(&real).len() < 10 { 1 } else { 2 };
    if distance(&written, &real) <= allowed_slips {
        return true;
    }
    let real_forms = [real.as_str(), without_domain(&real)].map(letters);
    let has_wrong_domain = [&written, without_domain(&written)].iter().any(|form| real_forms.contains(&letters(form)));
    // Such as `tool.before` for `tool.execute.before`.
    let lacks_middle = match (real.split_once('.'), real.rsplit_once('.')) {
        (Some((domain, _)), Some((_, last))) => written == format!("{domain}.{last}"),
        _ => false,
    };
    has_wrong_domain || lacks_middle
}

fn distance(written: &str, real: &str) -> usize {
    damerau_levenshtein(&letters(&without_experimental(written)), &letters(&without_experimental(real)))
}

fn without_experimental(name: &str) -> String {
    name.to_lowercase().replace("experimental.", "")
}

fn without_domain(name: &str) -> &str {
    name.split_once('.').map_or(name, |(_, rest)| rest)
}

/// The name without its punctuation, so that `executeBefore` and `execute_before` equal `execute.before`.
fn letters(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_case_and_wrong_domains_are_near_misses() {
        for written in [
            "tool.execute.befor",
            "tool.exceute.bfore",
            "tool.Execute.Before",
            "tool.executeBefore",
            "execute.before",
            "session.execute.before",
            "tool.tool.execute.before",
            "tool.before",
            "experimental.tool.execute.before",
        ] {
            assert!(is_near_miss(written, "tool.execute.before"), "{written}");
        }
        assert!(is_near_miss("tools", "tool"));
        assert!(is_near_miss("session.ws.send", "session.experimental.ws.send"));
    }

    #[test]
    fn the_hooks_of_opencode_that_hookyard_lacks_are_near_no_hook() {
        for written in ["session.fork", "session.experimental.model.resolve", "push.send", "tool.something.else"] {
            let near: Vec<_> = hookyard_api::hook::built_in()
                .all()
                .map(NamedHook::name)
                .filter(|real| is_near_miss(written, real))
                .collect();
            assert_eq!(near, [""; 0], "{written}");
        }
    }
}
