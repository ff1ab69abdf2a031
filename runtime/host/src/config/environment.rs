//! The environment variables that a config is read under.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// A captured set of environment variables. Collect one from pairs of name and value, or take the process's.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// The variables of this process, as they are now.
    pub fn current() -> Self {
        std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string())).collect()
    }

    /// The value of a variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<&Path> {
        self.get("HOME").or_else(|| self.get("USERPROFILE")).map(Path::new)
    }

    /// Whether config is read from the project and the folders above it. Either of two variables turns that off.
    pub fn reads_project_config(&self) -> bool {
        let flag = self.get("OPENCODE_CONFIG_PROJECT_DISABLE").or_else(|| self.get("OPENCODE_DISABLE_PROJECT_CONFIG"));
        !flag.is_some_and(|flag| flag == "1" || flag.eq_ignore_ascii_case("true"))
    }

    /// The folder of the user's global OpenCode config. A relative `OPENCODE_CONFIG_DIR` starts from `project`.
    pub(super) fn global_folder(&self, project: &Path) -> Option<PathBuf> {
        if let Some(written) = self.get("OPENCODE_CONFIG_DIR") {
            return Some(self.resolve(written, project).unwrap_or_else(|_| project.join(written)));
        }
        match self.get("XDG_CONFIG_HOME") {
            Some(base) => Some(Path::new(base).join("opencode")),
            None => Some(self.home()?.join(".config/opencode")),
        }
    }

    /// The path that `written` means in a file of `folder`. As in OpenCode, `..` is resolved without following links.
    pub(crate) fn resolve(&self, written: &str, folder: &Path) -> Result<PathBuf, String> {
        let joined = match written.strip_prefix("~/") {
            Some(rest) => self.home().ok_or_else(|| format!("cannot resolve {written}: HOME is not set"))?.join(rest),
            None => folder.join(written),
        };
        Ok(path_clean::clean(joined))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Shows names only, since values are often secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}
