//! Shared lists on their way across a link. What crosses grows with what has changed, not with the list.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::Weak;

use bytes::{Bytes, BytesMut};
use foldhash::HashMap;
use hookyard_kernel::wire::{Attachment, Payload, SharedItem};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::frame::{self, Verb};

/// What the worker has been sent of lists.
#[derive(Default)]
pub(super) struct Lists {
    /// The items that the worker has, by number. The pointer tells whether the host still has the item too.
    items: HashMap<u64, Weak<dyn Any + Send + Sync>>,
    /// The numbers in the last list that began with each item.
    latest: HashMap<u64, Vec<u64>>,
    /// How many numbers those lists have in all.
    listed: usize,
    /// How many items were left after the last `forget`.
    items_after_forget: usize,
}

impl Lists {
    /// Writes `{ "first", "kept", "items" }`. The list begins with `kept` items of the last one that had this `first`.
    /// For the rest, `items` has a number for each that the worker has, and `[number, item]` for each other one.
    pub fn write(&mut self, items: &[SharedItem], field: &mut Vec<u8>) {
        let first = items.first().map_or(0, SharedItem::number);
        let latest = self.latest.entry(first).or_default();
        let kept = items.iter().zip(&*latest).take_while(|(item, number)| item.number() == **number).count();
        self.listed = self.listed + items.len() - latest.len();
        latest.splice(kept.., items[kept..].iter().map(SharedItem::number));
        write!(field, r#"{{"first":{first},"kept":{kept},"items":["#).ok();
        for (index, item) in items[kept..].iter().enumerate() {
            if index > 0 {
                field.push(b',');
            }
            let mut digits = itoa::Buffer::new();
            let number = digits.format(item.number()).as_bytes();
            if let Entry::Vacant(unsent) = self.items.entry(item.number()) {
                unsent.insert(item.liveness());
                let json = item.json().unwrap_or(Bytes::from_static(b"null"));
                for piece in [b"[", number, b",", &json, b"]"] {
                    field.extend_from_slice(piece);
                }
            } else {
                field.extend_from_slice(number);
            }
        }
        field.extend_from_slice(b"]}");
    }

    /// Once enough has piled up, tells the worker to forget all lists, and the items that the host no longer has.
    pub fn forget_unused(&mut self, out: &mut BytesMut) {
        let has_many_new_items = self.items.len() > self.items_after_forget + self.items_after_forget / 4 + 64;
        // This happens when an earlier stage makes a conversation begin at another message each time.
        let has_many_lists = self.listed > 8 * self.items.len();
        if !has_many_new_items && !has_many_lists {
            return;
        }
        let gone: Vec<_> =
            self.items.extract_if(|_, item| item.strong_count() == 0).map(|(number, _)| number).collect();
        self.latest = HashMap::default();
        self.listed = 0;
        self.items_after_forget = self.items.len();
        frame::write(out, Verb::Forget, 0, b"", b"", format!("{gone:?}").as_bytes());
    }
}

/// The list that was attachment `of` in the call. If it was changed, it begins with `kept` of the old items, and `items`
/// has for each of the rest an old index, `[old index, edits]`, or a new object.
#[derive(Deserialize)]
pub(super) struct EditedList {
    of: usize,
    kept: Option<usize>,
    #[serde(default)]
    items: Vec<Box<RawValue>>,
}

impl EditedList {
    /// `None` if it names something that the call did not carry.
    pub fn resolve(self, sent: &[Attachment]) -> Option<Attachment> {
        let Attachment::List(before) = sent.get(self.of)? else { return None };
        let Some(kept) = self.kept else { return Some(Attachment::List(before.clone())) };
        let mut items = before.get(..kept)?.to_vec();
        for item in self.items {
            items.push(resolve_item(item, before)?);
        }
        Some(Attachment::List(items.into()))
    }
}

fn resolve_item(item: Box<RawValue>, before: &[SharedItem]) -> Option<SharedItem> {
    if let Ok(index) = item.get().parse::<usize>() {
        return before.get(index).cloned();
    }
    if !item.get().starts_with('[') {
        return Some(SharedItem::fresh(Box::<str>::from(item).into_boxed_bytes().into()));
    }
    let (index, edits): (usize, &RawValue) = serde_json::from_str(item.get()).ok()?;
    let original = Payload::from(before.get(index)?.json().ok()?);
    let edited: Value = original.decode_edited(&edits.get().as_bytes().to_vec().into()).ok()?;
    Some(SharedItem::fresh(edited.to_string().into()))
}
