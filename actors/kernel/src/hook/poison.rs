//! Refusing an event that keeps crashing a plugin, so that a caller who retries it does not cause restart after restart.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::{Event, Hook};
use crate::planner::Version;
use crate::wire::{Attachment, Payload};
use crate::{Error, ErrorKind};

/// An event that has crashed a plugin this often is refused.
const MAX_CRASHES: u32 = 2;

/// How long an event is remembered after the last crash that it caused.
const MEMORY: Duration = Duration::from_secs(60);

/// How many events are remembered for one plugin. The one whose crash is oldest makes room.
const MAX_EVENTS: usize = 1024;

/// Stands for an event's content, apart from its ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    /// An event that holds a function, such as a stream, has none, because a part of its content is unknown.
    pub fn of<H: Hook>(event: &H::Event) -> Option<Self> {
        Self::of_payload(&Payload::encode(event).ok()?, H::Event::ID_FIELDS)
    }

    fn of_payload(event: &Payload, id_fields: &[&str]) -> Option<Self> {
        // The key is secret, so that nobody can craft an event that gets somebody else's refused.
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let mut hasher = KEY.build_hasher();
        match serde_json::from_slice::<BTreeMap<String, &RawValue>>(&event.json) {
            Ok(fields) => {
                for (name, value) in fields {
                    let is_id = name == "id" || name.ends_with("ID") || name.ends_with("_id");
                    if !is_id && !id_fields.contains(&name.as_str()) {
                        (name, value.get()).hash(&mut hasher);
                    }
                }
            }
            Err(_) => event.json.hash(&mut hasher),
        }
        for attachment in &event.attachments {
            let Attachment::List(items) = attachment else { return None };
            items.len().hash(&mut hasher);
            for item in items.iter() {
                item.json().ok()?.hash(&mut hasher);
            }
        }
        Some(Self(hasher.finish()))
    }
}

/// The events that have crashed one plugin lately, oldest first.
#[derive(Default)]
pub(crate) struct Poison(Mutex<IndexMap<Suspect, Crashes>>);

/// An event at one hook of one version of a plugin.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Suspect {
    pub version: Version,
    pub hook: &'static str,
    pub event: Fingerprint,
}

struct Crashes {
    count: u32,
    last: Instant,
}

impl Poison {
    /// Whether any event has crashed this version at this hook lately. Only then are events worth a fingerprint.
    pub(super) fn has_suspects(&self, version: Version, hook: &str) -> bool {
        let mut events = self.0.lock();
        let expired = events.values().take_while(|crashes| crashes.last.elapsed() > MEMORY).count();
        events.drain(..expired);
        events.keys().rev().any(|suspect| suspect.version == version && suspect.hook == hook)
    }

    pub(super) fn check(&self, suspect: Suspect) -> Result<(), Error> {
        match self.0.lock().get(&suspect) {
            Some(Crashes { count, last }) if *count >= MAX_CRASHES => {
                let seconds = MEMORY.saturating_sub(last.elapsed()).as_secs() + 1;
                Err(ErrorKind::Crashed.because(format!(
                    "the same event has crashed it {count} times, so it is refused for {seconds} s more"
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn record_crash(&self, suspect: Suspect) {
        let mut events = self.0.lock();
        let earlier = events.shift_remove(&suspect).map_or(0, |crashes| crashes.count);
        if events.len() == MAX_EVENTS {
            events.shift_remove_index(0);
        }
        events.insert(suspect, Crashes { count: earlier + 1, last: Instant::now() });
    }

    /// Forgets an event that has now passed, since its content cannot have been the cause.
    pub(super) fn forget(&self, suspect: Suspect) {
        self.0.lock().shift_remove(&suspect);
    }

    pub fn forget_all(&self) {
        self.0.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(json: &'static str) -> Fingerprint {
        Fingerprint::of_payload(&json.as_bytes().to_vec().into(), &["origin"]).unwrap()
    }

    #[test]
    fn only_the_ids_of_the_event_itself_are_left_out() {
        let first = fingerprint(r#"{"id":1,"userID":1,"trace_id":1,"origin":1,"input":{"id":1}}"#);
        assert!(first == fingerprint(r#"{"id":2,"userID":2,"trace_id":2,"origin":2,"input":{"id":1}}"#));
        assert!(first != fingerprint(r#"{"id":1,"userID":1,"trace_id":1,"origin":1,"input":{"id":2}}"#));
    }

    #[test]
    fn the_oldest_events_make_room() {
        let poison = Poison::default();
        let suspect = |number| Suspect { version: 1, hook: "hook", event: Fingerprint(number) };
        for number in 0..=MAX_EVENTS as u64 {
            poison.record_crash(suspect(number));
            poison.record_crash(suspect(number));
        }
        assert!(poison.check(suspect(0)).is_ok());
        assert!(poison.check(suspect(1)).is_err());
        assert!(poison.has_suspects(1, "hook") && !poison.has_suspects(2, "hook"));
    }
}
