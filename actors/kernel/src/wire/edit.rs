//! What a worker changed in a value that it was sent.
//!
//! JavaScript rounds large integers, writes `1.0` as `1` and sorts keys that look like integers. So a worker never
//! sends a value back. It sends a list of edits, and the host makes them in its own copy.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{MARKER, MAX_BYTES, Payload};
use crate::{Error, ErrorKind};

/// One change at one place, such as `{ "path": "/input/seen", "change": { "set": true } }`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Edit {
    /// A JSON Pointer into the value, as the edits before this one have left it.
    pub path: String,
    /// What happens there.
    pub change: Change,
}

/// What an [`Edit`] does at its path.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// Puts this value there. A new key goes to the end of its object.
    Set(Value),
    /// Puts there what this JSON Pointer named before any edit was made.
    Copy(String),
    /// Removes the key from its object.
    Remove,
    /// Changes the length of the array there. Later edits fill the new places, which hold `null` until then.
    Splice {
        /// The index at which items are removed and inserted.
        start: usize,
        /// How many items are removed.
        removed: usize,
        /// How many places are inserted.
        inserted: usize,
    },
}

impl Edit {
    /// Makes the edits in `document`, in order. It fails only for edits that were not made from this document.
    pub fn apply_all(mut edits: Vec<Self>, document: &mut Value) -> Result<(), Error> {
        // Copies are taken first, since an earlier edit may remove what a later one copies.
        let mut copied_bytes = 0;
        for edit in &mut edits {
            if let Change::Copy(source) = &edit.change {
                let value = document.pointer(source).ok_or_else(|| no_such_place(source))?;
                copied_bytes += value.to_string().len();
                check_size(copied_bytes)?;
                edit.change = Change::Set(value.clone());
            }
        }
        for Self { path, change } in edits {
            apply(document, &path, change).ok_or_else(|| no_such_place(&path))?;
        }
        Ok(())
    }
}

/// Gives `None` if the document has no place for the change.
fn apply(document: &mut Value, path: &str, change: Change) -> Option<()> {
    if let Change::Splice { start, removed, inserted } = change {
        let items = document.pointer_mut(path)?.as_array_mut()?;
        let end = start.checked_add(removed)?;
        // Each item takes at least two bytes of JSON.
        if end > items.len() || items.len().saturating_add(inserted) > MAX_BYTES / 2 {
            return None;
        }
        items.splice(start..end, std::iter::repeat_n(Value::Null, inserted));
        return Some(());
    }
    let (parent, key) = path.rsplit_once('/')?;
    let key = key.replace("~1", "/").replace("~0", "~");
    match (document.pointer_mut(parent)?, change) {
        (Value::Object(fields), Change::Set(value)) => drop(fields.insert(key, value)),
        (Value::Object(fields), Change::Remove) => drop(fields.shift_remove(&key)),
        (Value::Array(items), Change::Set(value)) => *items.get_mut(key.parse::<usize>().ok()?)? = value,
        _ => return None,
    }
    Some(())
}

impl Payload {
    /// Decodes this payload as it is after the edits that `answer` lists. An error names the field.
    pub fn decode_edited<T: DeserializeOwned>(&self, answer: &Self) -> Result<T, Error> {
        self.edited(answer)?.decode_generated()
    }

    fn edited(&self, answer: &Self) -> Result<Self, Error> {
        let mut edits: Vec<Edit> = answer.decode()?;
        for edit in edits.iter_mut().filter(|_| !answer.attachments.is_empty()) {
            if let Change::Set(value) = &mut edit.change {
                shift_markers(value, self.attachments.len());
            }
        }
        let mut document: Value = self.decode()?;
        Edit::apply_all(edits, &mut document)?;
        let json = Self::plain(&document)?.json;
        check_size(json.len())?;
        Ok(Self { json, attachments: [self.attachments.as_slice(), &answer.attachments].concat() })
    }
}

/// Renumbers the markers in a value from an answer, whose attachments are put after `count` others.
fn shift_markers(value: &mut Value, count: usize) {
    match value {
        Value::String(text) => {
            if let Some(index) = text.strip_prefix(&*MARKER).and_then(|index| index.parse::<usize>().ok()) {
                *text = format!("{}{}", *MARKER, index.saturating_add(count));
            }
        }
        Value::Array(items) => {
            for item in items {
                shift_markers(item, count);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                shift_markers(field, count);
            }
        }
        _ => {}
    }
}

fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        return Err(ErrorKind::TooLarge.because(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn no_such_place(path: &str) -> Error {
    ErrorKind::Invalid.because(format!("there is nothing to edit at \"{path}\""))
}
