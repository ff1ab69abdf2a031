//! Values on their way to and from a worker: JSON text, with attachments for what JSON cannot hold.
//!
//! A type that holds a [`Callback`] or a [`SharedList`] simply derives `Serialize` and `Deserialize`. In a [`Payload`]
//! such a field becomes a marker string that points into the payload's attachments, which a worker's link turns into
//! handles. So the core has one definition of each type, whichever side a plugin is on.

mod callback;
mod cost;
mod edit;
mod locate;
mod restore;
mod shared;
mod text;

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use regex::bytes::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use callback::{Callable, Callback, Function};
pub use cost::memory_cost;
pub use edit::{Change, Edit};
pub(crate) use restore::restore;
pub use shared::{Shared, SharedItem, SharedList};
pub use text::indent;

use crate::{Error, ErrorKind};

/// The most bytes of JSON in one event, request or stored value.
pub const MAX_BYTES: usize = 64 << 20;

/// What every marker starts with. It is random, so that no text from outside can pass for a marker.
pub static MARKER: LazyLock<String> = LazyLock::new(|| format!("@{:032x}:", fastrand::u128(..)));

scoped_tls::scoped_thread_local!(static OUTGOING: RefCell<Vec<Attachment>>);
scoped_tls::scoped_thread_local!(static INCOMING: Vec<Attachment>);

/// A value that travels beside JSON.
#[derive(Clone)]
pub enum Attachment {
    /// Something to call.
    Function(Function),
    /// A list whose items the other side may hold already.
    List(Arc<[SharedItem]>),
}

/// JSON text and its attachments. Empty text stands for no value at all.
#[derive(Clone, Default)]
pub struct Payload {
    /// The text, which has no line break.
    pub json: Bytes,
    /// What the markers in the text point to.
    pub attachments: Vec<Attachment>,
}

impl Payload {
    /// Encodes a value, attachments included.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        Self::write(&mut |out| serde_json::to_writer(out, value).map_err(unwritable))
    }

    /// Encodes a value for a reader that takes JSON alone: callbacks are left out, and lists are written in place.
    pub fn plain(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        Ok(serde_json::to_vec(value).map_err(unwritable)?.into())
    }

    pub(crate) fn write(write: &mut dyn FnMut(&mut Vec<u8>) -> Result<(), Error>) -> Result<Self, Error> {
        let mut json = Vec::with_capacity(256);
        let attachments = RefCell::default();
        OUTGOING.set(&attachments, || write(&mut json))?;
        Ok(Self { json: json.into(), attachments: attachments.into_inner() })
    }

    /// JSON as a file or another program has it. A byte-order mark is dropped, and half of a surrogate pair, which
    /// JavaScript writes for a string that was cut in the middle of a character, becomes U+FFFD.
    pub fn from_outside(json: impl Into<Bytes>) -> Self {
        static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})";
            Regex::new(pattern).unwrap_or_else(|error| unreachable!("{error}"))
        });
        let json: Bytes = json.into();
        let json = json.slice_ref(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json));
        if !memchr::memmem::find_iter(&json, br"\u").any(|at| matches!(json.get(at + 2), Some(b'd' | b'D'))) {
            return json.into();
        }
        // Only a lone surrogate is captured. The other alternatives match so that the search steps over them.
        let mend = |escape: &Captures<'_>| {
            let is_lone_surrogate = escape.get(1).is_some();
            if is_lone_surrogate { br"\ufffd".to_vec() } else { escape[0].to_vec() }
        };
        ESCAPES.replace_all(&json, mend).into_owned().into()
    }

    /// The JSON as a string.
    pub fn text(&self) -> Result<&str, Error> {
        str::from_utf8(&self.json).map_err(|error| ErrorKind::Invalid.because(error))
    }

    /// Decodes the value. An error names the field.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.decode_part(if self.json.is_empty() { b"null" } else { &self.json })
    }

    /// Decodes a piece of this payload's text.
    pub fn decode_part<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        // Checking the encoding once is faster than checking each string.
        let json = str::from_utf8(json).map_err(not_utf8)?;
        match self.parse(json) {
            Ok(value) => Ok(value),
            Err(error) => Err(malformed(json, &error, &error)),
        }
    }

    /// Like [`Payload::decode`], for text that nobody wrote, so that a line and a column would only confuse.
    pub(crate) fn decode_generated<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let json = str::from_utf8(&self.json).map_err(not_utf8)?;
        match self.parse(json) {
            Ok(value) => Ok(value),
            Err(error) => Err(malformed(json, &error, &without_position(&error))),
        }
    }

    fn parse<T: DeserializeOwned>(&self, json: &str) -> serde_json::Result<T> {
        let mut parsed = None;
        self.with_attachments(&mut || parsed = Some(serde_json::from_str(json)));
        parsed.unwrap_or_else(|| unreachable!("the closure has run"))
    }

    /// This takes no generic closure, so that it is compiled once and not for each type.
    fn with_attachments(&self, work: &mut dyn FnMut()) {
        INCOMING.set(&self.attachments, work);
    }
}

fn not_utf8(error: std::str::Utf8Error) -> Error {
    ErrorKind::Invalid.because(error)
}

/// Puts the path of the field before the cause, unless the text is no JSON at all.
fn malformed(json: &str, error: &serde_json::Error, cause: &dyn std::fmt::Display) -> Error {
    let path = if error.is_data() { locate::path_of(json, error) } else { String::new() };
    let malformed = ErrorKind::Invalid.because(cause);
    if path.is_empty() { malformed } else { malformed.within(path) }
}

fn without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).to_owned()
}

impl From<Vec<u8>> for Payload {
    fn from(json: Vec<u8>) -> Self {
        Bytes::from(json).into()
    }
}

impl From<Bytes> for Payload {
    fn from(json: Bytes) -> Self {
        Self { json, attachments: Vec::new() }
    }
}

/// For `skip_serializing_if` on a field that holds a callback: true when plain JSON is being written.
pub fn is_plain<T>(_: &T) -> bool {
    !OUTGOING.is_set()
}

/// The marker for an attachment, or `None` when plain JSON is being written.
pub fn attach(attachment: impl FnOnce() -> Attachment) -> Option<String> {
    if !OUTGOING.is_set() {
        return None;
    }
    let attachment = attachment();
    OUTGOING.with(|all| {
        let mut all = all.borrow_mut();
        all.push(attachment);
        Some(format!("{}{}", *MARKER, all.len() - 1))
    })
}

/// What a marker points to, or `None` if the text is no marker.
pub fn attached(text: &str) -> Option<Attachment> {
    let index: usize = text.strip_prefix(&*MARKER)?.parse().ok()?;
    if !INCOMING.is_set() {
        return None;
    }
    INCOMING.with(|all| all.get(index).cloned())
}

fn unwritable(error: serde_json::Error) -> Error {
    ErrorKind::Invalid.because(format!("not representable as JSON: {error}"))
}
