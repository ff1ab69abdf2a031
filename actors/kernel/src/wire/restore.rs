//! Gives a sender back its own text for the parts of a value that nothing edited.
//!
//! Rust's types do not hold all that JSON text does. `1.10` becomes `1.1`, an integer past 64 bits is rounded, the
//! fields of a struct take the struct's order, and some structs drop the fields that they do not know. Three texts are
//! compared to undo that:
//!
//! - `sent` is what came from outside;
//! - `read` is the same after being read into Rust's types and written again;
//! - `edited` is what those types hold now.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::text::tokens;

/// Down to this depth, an object gets the fields that its sender left out and that have a default.
const DEPTH_OF_DEFAULTS: usize = 1;

/// The text of `edited`, with every part that is still as it was in `read` written as it was in `sent`.
pub(crate) fn restore(sent: &str, read: &str, edited: &str) -> serde_json::Result<String> {
    let whole = Original { sent: sent.trim_ascii(), read };
    let mut writer = Writer { whole, spellings: OnceCell::new(), out: String::with_capacity(edited.len()) };
    writer.value(Some(whole), edited, 0)?;
    Ok(writer.out)
}

/// One value before any edit.
#[derive(Clone, Copy)]
struct Original<'a> {
    sent: &'a str,
    read: &'a str,
}

struct Writer<'a> {
    whole: Original<'a>,
    /// See [`spellings`]. It is made when the first number turns up in a new place.
    spellings: OnceCell<HashMap<String, Option<&'a str>>>,
    out: String,
}

impl<'a> Writer<'a> {
    fn value(&mut self, original: Option<Original<'a>>, edited: &str, depth: usize) -> serde_json::Result<()> {
        let Some(original) = original else {
            self.new_value(edited);
            return Ok(());
        };
        let all_start_with = |bracket| [original.sent, original.read, edited].iter().all(|it| it.starts_with(bracket));
        let may_lack_defaults = depth <= DEPTH_OF_DEFAULTS && all_start_with('{') && original.sent != original.read;
        if edited == original.read && !may_lack_defaults {
            self.out.extend(tokens(original.sent));
        } else if all_start_with('{') {
            self.object(original, edited, depth)?;
        } else if all_start_with('[') {
            self.array(original, edited, depth)?;
        } else {
            self.new_value(edited);
        }
        Ok(())
    }

    fn object(&mut self, original: Original<'a>, edited: &str, depth: usize) -> serde_json::Result<()> {
        let sent = fields(original.sent)?;
        let read = fields(original.read)?;
        let edited = fields(edited)?;
        // If reading kept the keys as they were, then any other order is a stage's doing, and it stays.
        let keys: Vec<&String> = if sent.keys().eq(read.keys()) {
            edited.keys().collect()
        } else {
            sent.keys().chain(edited.keys().filter(|key| !sent.contains_key(*key))).collect()
        };
        self.out.push('{');
        for key in keys {
            match (sent.get(key), read.get(key), edited.get(key)) {
                (Some(sent), Some(read), Some(edited)) => {
                    self.key(key)?;
                    self.value(Some(Original { sent: sent.get(), read: read.get() }), edited.get(), depth + 1)?;
                }
                (_, _, Some(added)) => {
                    self.key(key)?;
                    self.new_value(added.get());
                }
                (Some(dropped_by_reading), None, None) => {
                    self.key(key)?;
                    self.out.extend(tokens(dropped_by_reading.get()));
                }
                // A stage removed it.
                (_, _, None) => {}
            }
        }
        self.out.push('}');
        Ok(())
    }

    fn key(&mut self, key: &str) -> serde_json::Result<()> {
        if !self.out.ends_with('{') {
            self.out.push(',');
        }
        self.out.push_str(&serde_json::to_string(key)?);
        self.out.push(':');
        Ok(())
    }

    fn array(&mut self, original: Original<'a>, edited: &str, depth: usize) -> serde_json::Result<()> {
        let sent = items(original.sent)?;
        let read = items(original.read)?;
        let edited = items(edited)?;
        self.out.push('[');
        for (index, origin) in origins(&read, &edited).into_iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            let original = origin.and_then(|at| Some(Original { sent: sent.get(at)?, read: read[at] }));
            self.value(original, edited[index], depth + 1)?;
        }
        self.out.push(']');
        Ok(())
    }

    /// Writes a value that a stage put in. It may hold numbers that the stage took from elsewhere in the event.
    fn new_value(&mut self, edited: &str) {
        for token in tokens(edited) {
            let mut spelling = None;
            if is_float(token) {
                spelling = self.spellings.get_or_init(|| spellings(self.whole.sent)).get(token).copied().flatten();
            }
            self.out.push_str(spelling.unwrap_or(token));
        }
    }
}

fn fields(object: &str) -> serde_json::Result<IndexMap<String, &RawValue>> {
    serde_json::from_str(object)
}

fn items(array: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(RawValue::get).collect())
}

/// For each item of `edited`, the index of the item of `read` that it comes from, if any.
fn origins(read: &[&str], edited: &[&str]) -> Vec<Option<usize>> {
    let mut places: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, item) in read.iter().enumerate() {
        places.entry(item).or_default().push_back(index);
    }
    let mut origins: Vec<_> = edited.iter().map(|item| places.get_mut(item)?.pop_front()).collect();
    // The other items were changed or are new. If as many are left on each side, they are taken to be changed ones.
    let mut unused: Vec<usize> = places.into_values().flatten().collect();
    unused.sort_unstable();
    let unmatched: Vec<_> = origins.iter_mut().filter(|origin| origin.is_none()).collect();
    if unmatched.len() == unused.len() {
        for (origin, index) in unmatched.into_iter().zip(unused) {
            *origin = Some(index);
        }
    }
    origins
}

/// How the sender wrote each number, by how Rust writes it. It is `None` where the sender wrote it in several ways.
fn spellings(sent: &str) -> HashMap<String, Option<&str>> {
    let mut spellings = HashMap::new();
    for token in tokens(sent).filter(|token| is_number(token)) {
        let Ok(number) = token.parse::<serde_json::Number>() else { continue };
        let spelling = spellings.entry(number.to_string()).or_insert(Some(token));
        if *spelling != Some(token) {
            *spelling = None;
        }
    }
    spellings
}

fn is_number(token: &str) -> bool {
    token.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

fn is_float(token: &str) -> bool {
    is_number(token) && token.contains(['.', 'e'])
}
