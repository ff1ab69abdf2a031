//! Values that a script's tool made from what it was sent, such as the input that it hands on to another tool.
//!
//! If JavaScript may have changed digits or the order of keys in what the tool was sent, the worker does not write such
//! a value out. It sends `{ "received": [texts], "value": null }`, a tab, and the edits that make `value` from those.

use bytes::Bytes;
use hookyard_kernel::Error;
use hookyard_kernel::wire::{Edit, Payload};
use serde_json::Value;

use crate::frame::check_cost;

/// The JSON that the body of a frame stands for. Only a derived value has a tab in it.
pub(super) fn json_of(body: Bytes) -> Result<Bytes, Error> {
    check_cost(&body)?;
    let Some(tab) = memchr::memchr(b'\t', &body) else { return Ok(body) };
    let mut document: Value = Payload::from(body.slice(..tab)).decode()?;
    Edit::apply_all(Payload::from(body.slice(tab + 1..)).decode()?, &mut document)?;
    Ok(document["value"].to_string().into())
}
