//! Functions and shared lists on their way across a link.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::{Arc, Weak};

use bytes::{Bytes, BytesMut};
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_actors::wire::{Attachment, Callable, Function, Payload, SharedItem};
use hookyard_actors::{Error, ErrorKind, hook};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Link;
use crate::frame::{self, Verb};

/// What the worker has been given.
#[derive(Default)]
pub(super) struct Handles {
    last: u64,
    functions: HashMap<u64, Function>,
    items: HashMap<u64, Weak<dyn Any + Send + Sync>>,
    /// How many items were alive at the last sweep.
    swept: usize,
}

impl Handles {
    /// Gives the `attachments` field for a frame. A `forget` frame may be written to `out` ahead of it.
    pub fn lend(&mut self, attachments: &[Attachment], out: &mut BytesMut) -> Vec<u8> {
        let mut field = Vec::new();
        for attachment in attachments {
            field.push(if field.is_empty() { b'[' } else { b',' });
            match attachment {
                Attachment::Function(function) => {
                    self.last += 1;
                    self.functions.insert(self.last, function.clone());
                    write!(field, "{}", self.last).ok();
                }
                Attachment::List(items) => self.lend_list(items, &mut field, out),
            }
        }
        field.extend((!field.is_empty()).then_some(b']'));
        field
    }

    /// `{ "items": [...] }`, with a number for each item that the worker has and `[number, item]` for each other one.
    fn lend_list(&mut self, items: &[SharedItem], field: &mut Vec<u8>, out: &mut BytesMut) {
        if self.items.len() > self.swept + self.swept / 4 + 64 {
            let gone: Vec<_> =
                self.items.extract_if(|_, item| item.strong_count() == 0).map(|(number, _)| number).collect();
            self.swept = self.items.len();
            frame::write(out, Verb::Forget, 0, b"", b"", format!("{gone:?}").as_bytes());
        }
        field.extend_from_slice(b"{\"items\":[");
        for (index, item) in items.iter().enumerate() {
            field.extend((index > 0).then_some(b','));
            let mut digits = itoa::Buffer::new();
            let number = digits.format(item.number()).as_bytes();
            if let Entry::Vacant(unsent) = self.items.entry(item.number()) {
                unsent.insert(item.liveness());
                let json = item.json().unwrap_or(Bytes::from_static(b"null"));
                [b"[", number, b",", &json, b"]"].iter().for_each(|piece| field.extend_from_slice(piece));
            } else {
                field.extend_from_slice(number);
            }
        }
        field.extend_from_slice(b"]}");
    }

    pub fn get(&self, handle: u64) -> Option<Function> {
        self.functions.get(&handle).cloned()
    }

    pub fn release(&mut self, handle: u64) -> Option<Function> {
        self.functions.remove(&handle)
    }
}

/// A function in the worker, which is released when this is dropped.
pub(super) struct Remote {
    link: Arc<Link>,
    pub handle: u64,
}

impl Callable for Remote {
    fn call(&self, input: Payload) -> BoxFuture<'_, Result<Payload, Error>> {
        async move { self.link.call(&format!("fn {} {}", self.handle, hook::depth()), input).await }.boxed()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.link.handler_seats.lock().remove(&self.handle);
        self.link.send(Verb::Release, self.handle, &Payload::default());
    }
}

/// An attachment from the worker, before its lists are matched with those that the call lent.
pub(super) enum Incoming {
    Function(Function),
    List(EditedList),
}

/// The list that was attachment `of` in the call. If it was changed, `items` has an old index or a new value for each.
#[derive(Deserialize)]
pub(super) struct EditedList {
    of: usize,
    items: Option<Vec<Box<RawValue>>>,
}

impl Link {
    pub(super) fn receive(&self, field: &[u8]) -> std::io::Result<Vec<Incoming>> {
        if field.is_empty() {
            return Ok(Vec::new());
        }
        let receive = |raw: &RawValue| {
            let function = match raw.get().parse::<i64>() {
                Ok(handle @ 1..) => {
                    self.this.upgrade().map(|link| Function::new(Remote { link, handle: handle as u64 }))
                }
                Ok(own) => self.state.lock().handles.get(own.unsigned_abs()),
                Err(_) => return Ok(Incoming::List(serde_json::from_str(raw.get())?)),
            };
            function
                .map(Incoming::Function)
                .ok_or_else(|| std::io::Error::other("it used a handle that it had released"))
        };
        serde_json::from_slice::<Vec<&RawValue>>(field)?.into_iter().map(receive).collect()
    }
}

pub(super) fn resolve(incoming: Vec<Incoming>, lent: &[Attachment]) -> Result<Vec<Attachment>, Error> {
    let resolve = |incoming| match incoming {
        Incoming::Function(function) => Some(Attachment::Function(function)),
        Incoming::List(EditedList { of, items }) => {
            let Attachment::List(before) = lent.get(of)? else { return None };
            let Some(items) = items else { return Some(Attachment::List(before.clone())) };
            let item = |raw: Box<RawValue>| match raw.get().parse::<usize>() {
                Ok(index) => before.get(index).cloned(),
                Err(_) => Some(SharedItem::fresh(Box::<str>::from(raw).into_boxed_bytes().into())),
            };
            items.into_iter().map(item).collect::<Option<_>>().map(Attachment::List)
        }
    };
    let all = incoming.into_iter().map(resolve).collect::<Option<_>>();
    all.ok_or_else(|| ErrorKind::Errored.because("it returned a list that it was not given"))
}
