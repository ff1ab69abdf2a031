//! How a script's transform reads and writes an editor.
//!
//! The worker knows no domain's rules. It reads rows, lets the script change them, and sends batches of writes, each
//! of which may end in one read. A batch is a JSON array of `[verb, path, key, generation, value]`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Editor;
use crate::wire::Payload;
use crate::{Error, ErrorKind, Object};

/// A part of an editor that a script can read and write: a [`Table`](super::Table) or a [`Choice`](super::Choice).
pub trait Draft {
    /// Writes every row.
    fn list(&self, out: &mut Rows<'_>) -> Result<(), Error>;
    /// Adds or replaces a row.
    fn add(&mut self, value: RawJson<'_>);
    /// Writes the row with this key, if there is one. An update may create it.
    fn read(&mut self, _key: &str, _for_update: bool, out: &mut Rows<'_>) -> Result<(), Error> {
        self.list(out)
    }
    /// Stores a row that the script changed, unless its `generation` shows that it was replaced after the script read
    /// it.
    fn put(&mut self, _key: &str, _generation: u64, _value: RawJson<'_>) {}
    /// Removes a row.
    fn remove(&mut self, _key: &str) {}
}

/// One value in a batch, which has not been decoded yet.
#[derive(Clone, Copy)]
pub struct RawJson<'a> {
    json: &'a RawValue,
    batch: &'a Payload,
}

impl RawJson<'_> {
    /// Decodes it. An error names the field.
    pub fn decode<T: DeserializeOwned>(self) -> Result<T, Error> {
        self.batch.decode_part(self.json.get().as_bytes())
    }

    /// What to call a value that could not be decoded.
    pub fn name(self) -> String {
        let fields = self.decode::<Object>().unwrap_or_default();
        match fields.get("id").or(fields.get("name")) {
            Some(name) => name.to_string(),
            None => "without a name".into(),
        }
    }
}

/// The answer to a read: `key`, `generation` and value of each row, as JSON texts with tabs between them.
///
/// This lets the worker parse only the rows that the script asks for, and find changes by comparing each row's text.
pub struct Rows<'a>(&'a mut Vec<u8>);

impl Rows<'_> {
    /// Appends a row.
    pub fn push(&mut self, key: &str, generation: u64, value: &impl Serialize) -> Result<(), Error> {
        self.cell(&key)?;
        self.cell(&generation)?;
        self.cell(value)
    }

    fn cell(&mut self, value: &impl Serialize) -> Result<(), Error> {
        if !self.0.is_empty() {
            self.0.push(b'\t');
        }
        serde_json::to_writer(&mut *self.0, value).map_err(|error| ErrorKind::Invalid.because(error))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Add,
    Put,
    Remove,
    List,
    Get,
    Open,
    Call,
}

#[derive(Deserialize)]
struct Instruction<'a>(Verb, Vec<String>, String, u64, #[serde(borrow)] &'a RawValue);

/// Any editor, taking batches from a script.
pub trait Drafts: Send {
    /// Carries out a batch, and gives the answer to its last instruction.
    fn apply(&mut self, batch: &Payload) -> Result<Payload, Error>;
}

impl<E: Editor> Drafts for E {
    fn apply(&mut self, batch: &Payload) -> Result<Payload, Error> {
        let instructions: Vec<Instruction<'_>> = serde_json::from_slice(&batch.json)
            .map_err(|error| ErrorKind::Invalid.because(format!("an edit is malformed: {error}")))?;
        let mut answer = Payload::default();
        for Instruction(verb, path, key, generation, json) in instructions {
            let value = RawJson { json, batch };
            answer = Payload::default();
            match (verb, self.draft(&path)) {
                (Verb::Call, _) => answer = self.call(&key, value)?,
                (_, None) => {}
                (Verb::Add, Some(draft)) => draft.add(value),
                (Verb::Put, Some(draft)) => draft.put(&key, generation, value),
                (Verb::Remove, Some(draft)) => draft.remove(&key),
                (Verb::List, Some(draft)) => answer = Payload::write(&mut |out| draft.list(&mut Rows(out)))?,
                (Verb::Get, Some(draft)) => {
                    answer = Payload::write(&mut |out| draft.read(&key, false, &mut Rows(out)))?
                }
                (Verb::Open, Some(draft)) => {
                    answer = Payload::write(&mut |out| draft.read(&key, true, &mut Rows(out)))?
                }
            }
        }
        Ok(answer)
    }
}
