//! One optional value in an editor, such as which entry is the default.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Draft, RawJson, Replay, Rows};
use crate::Error;

/// A selection that later transforms may overrule.
pub struct Choice<T> {
    replay: Replay,
    value: Option<T>,
}

impl<T> Choice<T> {
    /// Nothing is selected yet.
    pub fn new(replay: &Replay) -> Self {
        Self { replay: replay.clone(), value: None }
    }

    /// The selection.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// Selects a value, or clears the selection.
    pub fn set(&mut self, value: impl Into<Option<T>>) {
        self.value = value.into();
    }

    /// The selection, for a snapshot.
    pub fn into_inner(self) -> Option<T> {
        self.value
    }
}

/// To a script it is a table of at most one row.
impl<T: Serialize + DeserializeOwned> Draft for Choice<T> {
    fn list(&self, out: &mut Rows<'_>) -> Result<(), Error> {
        match &self.value {
            Some(value) => out.push("", 0, value),
            None => Ok(()),
        }
    }

    fn add(&mut self, value: RawJson<'_>) {
        match value.decode::<Option<T>>() {
            Ok(value) => self.set(value),
            Err(error) => self.replay.reject("the default", error),
        }
    }
}
