//! Shared lists on their way across a link. What crosses grows with what has changed, not with the list.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::Weak;

use bytes::{Bytes, BytesMut};
use foldhash::{HashMap, HashSet};
use hookyard_kernel::wire::{Attachment, Payload, SharedItem};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::frame::{self, Verb};

/// The JSON of the items that a worker keeps may be this fraction of its memory. As values they take several times more.
const SHARE_OF_MEMORY: u64 = 32;

/// What an item costs the worker besides its text.
const BYTES_PER_ITEM: usize = 128;

/// What the worker has been sent of lists.
#[derive(Default)]
pub(super) struct Lists {
    /// The items that the worker has, by number.
    items: HashMap<u64, SentItem>,
    /// The size of them all.
    bytes: usize,
    max_bytes: usize,
    bytes_after_forget: usize,
    /// The numbers in the last list that began with each item.
    latest: HashMap<u64, Vec<u64>>,
    /// How many numbers those lists have in all.
    listed: usize,
    /// How many items were left after the last `forget`.
    items_after_forget: usize,
}

struct SentItem {
    /// Tells whether the host still has the item too.
    liveness: Weak<dyn Any + Send + Sync>,
    bytes: usize,
}

impl Lists {
    pub fn allow_memory(&mut self, megabytes: u64) {
        let share = megabytes.saturating_mul(1 << 20) / SHARE_OF_MEMORY;
        self.max_bytes = self.max_bytes.max(share as usize);
    }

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
                let json = item.json().unwrap_or(Bytes::from_static(b"null"));
                let bytes = json.len() + BYTES_PER_ITEM;
                unsent.insert(SentItem { liveness: item.liveness(), bytes });
                self.bytes += bytes;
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
    ///
    /// If the items take too many bytes, it also forgets all that are not among the attachments to be sent `next`.
    pub fn make_room(&mut self, next: &[Attachment], out: &mut BytesMut) {
        // One conversation may be over the limit by itself, and must not cause a `forget` at each step.
        let is_full = self.bytes > self.max_bytes.max(self.bytes_after_forget + self.bytes_after_forget / 4);
        let has_many_new_items = self.items.len() > self.items_after_forget + self.items_after_forget / 4 + 64;
        // This happens when an earlier stage makes a conversation begin at another message each time.
        let has_many_lists = self.listed > 8 * self.items.len();
        if !is_full && !has_many_new_items && !has_many_lists {
            return;
        }
        let needed = (self.bytes > self.max_bytes).then(|| numbers_in(next));
        let is_unused = |number: &u64, item: &mut SentItem| match &needed {
            Some(needed) => !needed.contains(number),
            None => item.liveness.strong_count() == 0,
        };
        let mut gone = Vec::new();
        for (number, item) in self.items.extract_if(is_unused) {
            gone.push(number);
            self.bytes -= item.bytes;
        }
        self.bytes_after_forget = self.bytes;
        self.latest = HashMap::default();
        self.listed = 0;
        self.items_after_forget = self.items.len();
        frame::write(out, Verb::Forget, 0, b"", b"", format!("{gone:?}").as_bytes());
    }
}

fn numbers_in(attachments: &[Attachment]) -> HashSet<u64> {
    let mut numbers = HashSet::default();
    for attachment in attachments {
        if let Attachment::List(items) = attachment {
            numbers.extend(items.iter().map(SharedItem::number));
        }
    }
    numbers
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
