//! OpenCode's environment variables that restrict what the built-in plugins offer.

use hookyard_kernel::Object;

use crate::config::Environment;

/// Whether a variable is set to anything but `0` or `false`.
pub(super) fn is_on(env: &Environment, name: &str) -> bool {
    env.get(name).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

/// `OPENCODE_DISABLE_FREE_MODELS`, as a layer for the plugin that applies the config's providers.
pub(super) fn free_models(env: &Environment) -> Option<Object> {
    let layer = Object::from_iter([("disable_free_models".to_owned(), true.into())]);
    is_on(env, "OPENCODE_DISABLE_FREE_MODELS").then_some(layer)
}

/// The folders of other agents in which skills are looked for.
pub(super) fn shared_skill_folders(env: &Environment) -> &'static [&'static str] {
    if is_on(env, "OPENCODE_DISABLE_EXTERNAL_SKILLS") {
        &[]
    } else if is_on(env, "OPENCODE_DISABLE_CLAUDE_CODE") || is_on(env, "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS") {
        &[".agents"]
    } else {
        &[".claude", ".agents"]
    }
}
