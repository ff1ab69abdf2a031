//! One finding of `hookyard check`, with the place in the code that it is about.

use std::fmt;
use std::path::Path;

use hookyard::plugin::{Source, Status};
use serde::Serialize;

use crate::status::describe_source;

#[derive(Serialize)]
pub struct Problem {
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// `file:line`, and the column if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    message: String,
}

impl Problem {
    pub fn of_project(message: &str, directory: &Path) -> Self {
        let (at, message) = match message.split_once(": ").filter(|(place, _)| is_place(place)) {
            Some((place, rest)) => (Some(place), rest),
            None => (None, message),
        };
        let shorten = |text: &str| text.replace(&format!("{}/", directory.display()), "");
        Self { plugin: None, source: None, at: at.map(shorten), message: shorten(message) }
    }

    pub fn of_plugin(plugin: &Status, message: &str, directory: &Path) -> Self {
        let problem = Self::of_project(message, directory);
        let source = describe_source(&plugin.source, directory);
        let mut at = problem.at;
        if at.is_none()
            && let Source::Local { path } = &plugin.source
            && let Ok(code) = std::fs::read_to_string(path)
            && let Some(line) = line_of(&code, message)
        {
            at = Some(format!("{source}:{line}"));
        }
        Self { plugin: Some(plugin.id.clone()), source: Some(source), at, message: problem.message }
    }
}

/// Whether the start of a message is a place in a file. A worker that knows the place begins with its absolute path.
fn is_place(text: &str) -> bool {
    text.starts_with('/') && !text.contains('\n')
}

/// The line that has the first name that a message quotes. Code writes a hook's name without its domain.
fn line_of(code: &str, message: &str) -> Option<usize> {
    let name = message.split(['"', '\'']).nth(1)?;
    let find = |name: &str| code.lines().position(|line| line.split(['"', '\'', '`']).skip(1).any(|text| text == name));
    if let Some(index) = find(name) {
        return Some(index + 1);
    }
    let (_, without_domain) = name.split_once('.')?;
    Some(find(without_domain)? + 1)
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.plugin, self.at.as_ref().or(self.source.as_ref())) {
            (Some(plugin), Some(place)) if !place.starts_with(&format!("{plugin}:")) && place != plugin => {
                write!(out, "{place} ({plugin}): ")?
            }
            (_, Some(place)) => write!(out, "{place}: ")?,
            (_, None) => {}
        }
        out.write_str(&self.message.replace('\n', "\n  "))
    }
}
