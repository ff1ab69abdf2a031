//! Where a reference's files come from.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Location;

/// What a transform says of a reference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReferenceSource {
    /// The folder or repository.
    #[serde(flatten)]
    pub origin: Origin,
    /// What is in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether pickers leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
}

/// A folder or a repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Origin {
    /// A folder.
    Local {
        /// If relative, from the directory being served.
        path: PathBuf,
    },
    /// A repository to clone.
    Git(GitSource),
}

/// A branch of a Git repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GitSource {
    /// A URL, `user@host:path`, `host/path`, or `owner/name` on GitHub.
    pub repository: String,
    /// A branch or tag, if not the repository's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl ReferenceSource {
    /// A folder.
    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self { origin: Origin::Local { path: path.into() }, description: None, hidden: None }
    }

    /// A repository.
    pub fn git(repository: &str, branch: Option<&str>) -> Self {
        let origin = Origin::Git(GitSource { repository: repository.into(), branch: branch.map(Into::into) });
        Self { origin, description: None, hidden: None }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let Origin::Git(git) = &self.origin else { return Ok(()) };
        let is_invalid = |branch: &str| {
            branch.is_empty()
                || branch.starts_with('-')
                || branch.contains("..")
                || branch.contains([' ', ':', '*', '+'])
        };
        match git.url() {
            None => Err("repository: expected a Git URL, host/path, or owner/name on GitHub".into()),
            Some(_) if git.branch.as_deref().is_some_and(is_invalid) => Err("branch: it is not the name of one".into()),
            Some(_) => Ok(()),
        }
    }
}

impl GitSource {
    /// The URL to give `git clone`, if the repository is valid. Transports that run a command, such as `ext::`, are
    /// refused.
    pub fn url(&self) -> Option<String> {
        let written = self.repository.trim().trim_start_matches("git+").trim_end_matches('/');
        if let Some((scheme, _)) = written.split_once("://") {
            let is_supported = ["https", "http", "ssh", "git", "file"].contains(&scheme);
            return if is_supported { Some(written.into()) } else { None };
        }
        if written.starts_with(['-', '.', '/', '~']) || written.contains("::") || written.contains(' ') {
            return None;
        }
        let written = written.strip_prefix("github:").unwrap_or(written);
        if written.contains(':') {
            return Some(written.into());
        }
        match written.split_once('/') {
            Some((host, _)) if host.contains('.') => Some(format!("https://{written}")),
            Some((_, name)) if !name.contains('/') => Some(format!("https://github.com/{written}")),
            _ => None,
        }
    }

    /// The name of its clone. It is the same for the same URL and branch, and shows no password that the URL has.
    pub(super) fn folder(&self) -> String {
        let url = self.url().unwrap_or_default();
        let digest = Location::fingerprint(Path::new(&format!("{url} {}", self.branch.as_deref().unwrap_or_default())));
        let last = url.rsplit(['/', ':', '@']).next().unwrap_or_default();
        let name: String =
            last.chars().take_while(|one| one.is_alphanumeric() || "-_".contains(*one)).take(40).collect();
        format!("{name}-{}", &digest[..16])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shorthands_become_urls_and_the_rest_is_refused() {
        let url = |repository: &str| GitSource { repository: repository.into(), branch: None }.url();
        for short in ["acme/docs", "github:acme/docs", "github.com/acme/docs", "git+https://github.com/acme/docs/"] {
            assert_eq!(url(short).as_deref(), Some("https://github.com/acme/docs"), "{short}");
        }
        assert_eq!(url("git@host:team/docs.git").as_deref(), Some("git@host:team/docs.git"));
        for bad in ["", "docs", "a/b/c", "../docs", "--upload-pack=x:y", "ext::true", "ftp://host/docs"] {
            assert_eq!(url(bad), None, "{bad}");
        }
    }
}
