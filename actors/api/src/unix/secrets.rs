//! The variables that open the server's own API. No child process inherits them, because with them a plugin or a
//! command could grant its own permission requests.

use std::ffi::{OsStr, OsString};

use tokio::process::Command;

const PASSWORDS: [&str; 2] = ["OPENCODE_SERVER_PASSWORD", "OPENCODE_PASSWORD"];

fn is_server_secret(name: &OsStr) -> bool {
    let Some(name) = name.to_str() else { return false };
    PASSWORDS.contains(&name) || (name.starts_with("HOOKYARD_") && name.ends_with("_TOKEN"))
}

/// The environment of this process, without the server's password and tokens.
pub fn inheritable_environment() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| !is_server_secret(name))
}

/// Keeps `command` from inheriting the server's password and tokens. A variable that was set on it by name stays.
pub(super) fn withhold_secrets(command: &mut Command) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_server_secret(name)) {
        let is_set_by_name = command.as_std().get_envs().any(|(set, _)| set == name);
        if !is_set_by_name {
            command.env_remove(name);
        }
    }
}
