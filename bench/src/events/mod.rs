//! The events that are sent: built in, or from a file.

mod built_in;

use std::path::Path;

use bytes::Bytes;
use hookyard::hook::{HookTable, NamedHook};
use hookyard::plugin::Status;
use hookyard::wire::Payload;
use hookyard::{Error, ErrorKind};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

/// One chain, and the events that are sent down it in turn.
#[derive(Clone)]
pub struct Case {
    pub(crate) hook: NamedHook,
    pub(crate) name: String,
    pub(crate) events: Vec<Bytes>,
}

/// A line that `serve --record` wrote.
#[derive(Deserialize)]
struct Recorded<'a> {
    hook: String,
    #[serde(borrow)]
    event: &'a RawValue,
}

impl Case {
    /// Realistic events for a hook: one case for each size that they come in. An embedder's own hook has none.
    pub fn built_in(hook: NamedHook) -> Vec<Self> {
        if hookyard::hook::built_in().find(hook.name()).is_err() {
            return Vec::new();
        }
        let case = |(size, event): (&str, serde_json::Value)| Self {
            hook,
            name: size.into(),
            events: vec![event.to_string().into()],
        };
        built_in::events(hook.name()).into_iter().map(case).collect()
    }

    /// The built-in cases of every chain that one of these plugins is on.
    pub fn for_plugins(plugins: &[Status]) -> Vec<Self> {
        let has_a_stage = |hook: &NamedHook| plugins.iter().any(|plugin| is_on(plugin, *hook));
        hookyard::hook::built_in().all().filter(has_a_stage).flat_map(Self::built_in).collect()
    }

    /// Reads one event, or JSON Lines of them: one case for each hook in the file.
    ///
    /// A line is either an event of `hook`, or `{ "hook", "event" }`. With a `hook`, the lines of others are left out.
    pub fn from_file(file: &Path, hooks: &HookTable, hook: Option<NamedHook>) -> Result<Vec<Self>, Error> {
        let invalid = |cause: &dyn std::fmt::Display| ErrorKind::Invalid.because(cause).within(file.display());
        let text = Payload::from_outside(std::fs::read(file).map_err(|error| invalid(&error))?).json;
        let name = file.file_name().unwrap_or_default().display().to_string();
        let mut cases = IndexMap::new();
        let mut values = serde_json::Deserializer::from_slice(&text).into_iter::<&RawValue>();
        while let Some(value) = values.next() {
            let value = value.map_err(|error| invalid(&error))?;
            let before = &text[..values.byte_offset() - value.get().len()];
            let here = |error: Error| {
                let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
                ErrorKind::Invalid.because(error).within(format_args!("{}:{line}", file.display()))
            };
            let (its_hook, event) = match serde_json::from_str::<Recorded>(value.get()) {
                Ok(recorded) => (hooks.find(&recorded.hook).map_err(here)?, recorded.event),
                Err(_) => {
                    let unnamed = "this event does not say which hook it is for; name the hook on the command line";
                    (hook.ok_or_else(|| here(ErrorKind::Invalid.because(unnamed)))?, value)
                }
            };
            if hook.is_none_or(|hook| hook.name() == its_hook.name()) {
                let event = text.slice_ref(event.get().as_bytes());
                its_hook.parse(event.clone()).map_err(here)?;
                let new = || Self { hook: its_hook, name: name.clone(), events: Vec::new() };
                cases.entry(its_hook.name()).or_insert_with(new).events.push(event);
            }
        }
        if cases.is_empty() {
            return Err(invalid(&format_args!("it has no event of {}", hook.map_or("any hook", NamedHook::name))));
        }
        Ok(cases.into_values().collect())
    }

    pub(crate) fn mean_bytes(&self) -> usize {
        self.events.iter().map(Bytes::len).sum::<usize>() / self.events.len()
    }
}

/// Whether a plugin has added a stage to a chain.
pub(crate) fn is_on(plugin: &Status, hook: NamedHook) -> bool {
    plugin.registered.iter().any(|what| what.strip_prefix("hook ") == Some(hook.name()))
}
