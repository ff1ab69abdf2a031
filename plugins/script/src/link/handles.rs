//! Attachments on their way across a link, and the handles of the functions among them.

use std::io::Write;
use std::sync::Arc;

use bytes::BytesMut;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::hook;
use hookyard_kernel::wire::{Attachment, Callable, Function, Payload};
use hookyard_kernel::{Error, ErrorKind};
use serde_json::value::RawValue;

use super::Link;
use super::lists::{EditedList, Lists};
use crate::frame::{Verb, check_cost};

/// The host's functions and lists that the worker has been sent.
#[derive(Default)]
pub(super) struct Handles {
    last: u64,
    functions: HashMap<u64, Function>,
    pub lists: Lists,
}

impl Handles {
    /// Gives the `attachments` field for a frame. This may first add a `forget` frame to `out`.
    pub fn write_attachments(&mut self, attachments: &[Attachment], out: &mut BytesMut) -> Vec<u8> {
        // A `forget` must arrive in order with the lists. Writing it only before a list keeps it on the main socket.
        if attachments.iter().any(|attachment| matches!(attachment, Attachment::List(_))) {
            self.lists.make_room(attachments, out);
        }
        let mut field = Vec::new();
        for attachment in attachments {
            field.push(if field.is_empty() { b'[' } else { b',' });
            match attachment {
                Attachment::Function(function) => {
                    self.last += 1;
                    self.functions.insert(self.last, function.clone());
                    write!(field, "{}", self.last).ok();
                }
                Attachment::List(items) => self.lists.write(items, &mut field),
            }
        }
        if !field.is_empty() {
            field.push(b']');
        }
        field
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
        self.link.handler_plugins.lock().remove(&self.handle);
        self.link.send(Verb::Release, self.handle, &Payload::default());
    }
}

/// An attachment from the worker, before its lists are matched with those that the call carried.
pub(super) enum Incoming {
    Function(Function),
    List(EditedList),
    /// Stands for attachments that would take too much memory to parse.
    Refused(Error),
}

impl Link {
    /// Reads the `attachments` field of a frame. A positive number is a function of the worker, a negative one is a
    /// function of the host that comes back, and anything else is a list.
    pub(super) fn receive(&self, field: &[u8]) -> std::io::Result<Vec<Incoming>> {
        if field.is_empty() {
            return Ok(Vec::new());
        }
        if let Err(too_large) = check_cost(field) {
            return Ok(vec![Incoming::Refused(too_large)]);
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

pub(super) fn resolve(incoming: Vec<Incoming>, sent: &[Attachment]) -> Result<Vec<Attachment>, Error> {
    let resolve = |incoming| match incoming {
        Incoming::Function(function) => Ok(Attachment::Function(function)),
        Incoming::List(edited) => {
            edited.resolve(sent).ok_or_else(|| ErrorKind::Errored.because("it returned a list that it was not given"))
        }
        Incoming::Refused(error) => Err(error),
    };
    incoming.into_iter().map(resolve).collect()
}
