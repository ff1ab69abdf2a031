//! The time that each plugin took over one call, as the load tester gets it.

use serde::{Deserialize, Serialize};

use super::{Observer, Step};
use crate::wire::Payload;

/// One plugin's part in one call. A list of these is an [`Observer`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// The plugin. Stages of its own that follow one another are added up.
    pub plugin: String,
    /// See [`Step::inside`].
    pub inside_ns: u64,
    /// See [`Step::crossing`].
    pub crossing_ns: u64,
    /// Why it did not pass the event on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<crate::ErrorKind>,
}

impl Observer for Vec<Timing> {
    fn step(&mut self, step: Step<'_>, _: Option<Payload>) {
        let timing = match self.last_mut() {
            Some(last) if last.plugin == step.plugin => last,
            _ => self.push_mut(Timing { plugin: step.plugin.into(), inside_ns: 0, crossing_ns: 0, outcome: None }),
        };
        timing.inside_ns += step.inside.as_nanos() as u64;
        timing.crossing_ns += step.crossing.as_nanos() as u64;
        timing.outcome = timing.outcome.or(step.error.map(crate::Error::kind));
    }
}
