//! The permissions that the paths in a command line need: for outside paths, `.env` files and what governs agents.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use hookyard_api::Location;
use hookyard_api::permission::{Access, Action, Protected, RECONFIGURE};
use hookyard_sessions::Context;
use indexmap::IndexSet;

use super::programs::Use;

/// Files under `/dev` that every command may use.
const STREAMS: [&str; 9] = ["null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd", "tty"];

/// What must be permitted before a command touches these paths. This reads the disk.
pub fn actions(ctx: &Context, paths: &[(PathBuf, Use)]) -> Vec<Action> {
    let location = ctx.location();
    let protected = std::cell::LazyCell::new(|| ctx.permission().protected());
    let (mut outside, mut secrets, mut governing) = (IndexSet::new(), Vec::new(), IndexSet::new());
    for (path, usage) in paths {
        if STREAMS.iter().any(|name| path.starts_with(Path::new("/dev").join(name))) {
            continue;
        }
        let Ok(access) = Access::of(location, path, "read") else { continue };
        if let Some(external) = access.external.as_ref().filter(|_| is_meant_as_a_path(&access.path, usage)) {
            outside.extend(external.resources.clone());
        }
        secrets.extend(env_file_action(&access, usage));
        let changed = match usage {
            Use::Read | Use::MakeFolder => None,
            // Many programs are given the project's folder to work on, and few of them remove it.
            Use::Unknown if location.directory.starts_with(&access.path) => None,
            Use::Unknown | Use::Change | Use::Receive(_) => protected.action_for(&access),
            Use::ChangeNamed(names) => change_by_name(location, &protected, &access, names),
        };
        governing.extend(changed.into_iter().flat_map(|action| action.resources));
    }
    let mut actions = Vec::new();
    if !outside.is_empty() {
        actions.push(Action::new("external_directory", outside));
    }
    actions.extend(secrets);
    if !governing.is_empty() {
        actions.push(Action::new(RECONFIGURE, governing));
    }
    actions
}

/// A word such as `/api/users` is more likely a pattern or a route than a new file under the root directory.
fn is_meant_as_a_path(path: &Path, usage: &Use) -> bool {
    let is_real_folder = |folder: &Path| folder.parent().is_some() && folder.is_dir();
    match usage {
        Use::Read => path.exists() || path.parent().is_some_and(is_real_folder),
        Use::Unknown => path.exists() || path.ancestors().any(is_real_folder),
        _ => true,
    }
}

fn env_file_action(access: &Access, usage: &Use) -> Option<Action> {
    let resources = &access.action.resources;
    if !resources.iter().any(|name| name.ends_with(".env") || name.contains(".env.")) {
        return None;
    }
    // A word such as `process.env` is no file, unless one of that name exists.
    let is_named_like_one = access.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
    let action = match usage {
        Use::Change => "edit",
        _ if access.path.is_file() => "read",
        Use::Unknown if is_named_like_one && !access.path.exists() => "edit",
        _ => return None,
    };
    Some(Action::new(action, resources))
}

/// The permission that it takes to change whatever is below `root` and has one of these names.
fn change_by_name(location: &Location, protected: &Protected, root: &Access, names: &[String]) -> Option<Action> {
    let whole_root = protected.action_for(root)?;
    let compile = |name: &String| GlobBuilder::new(name).case_insensitive(true).build().map(|it| it.compile_matcher());
    let Ok(matchers) = names.iter().map(compile).collect::<Result<Vec<_>, _>>() else { return Some(whole_root) };
    let has_such_a_name = |path: &&Path| {
        let name = path.file_name().unwrap_or_default();
        path.starts_with(&root.path) && matchers.iter().any(|matcher| matcher.is_match(name))
    };
    for path in protected.paths().filter(|path| path.starts_with(&root.path) || root.path.starts_with(path)) {
        for entry in ignore::WalkBuilder::new(path).standard_filters(false).build().flatten() {
            if let Some(found) = entry.path().ancestors().find(has_such_a_name) {
                return Some(Action::new(RECONFIGURE, [Access::resource(location, found)]));
            }
        }
    }
    None
}
