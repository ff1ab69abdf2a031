//! How a call goes on when it finds that the plugin of its next stage has gone.
//!
//! The call must end up having met, once each, the required plugins of a set that was accepted as a whole. That is
//! either the set that is in force now or the one that it began with. If neither is possible, the call is refused.

use std::sync::Arc;

use super::{RunId, Version};

/// What identifies a stage. It does not keep the stage's instance from stopping, as the stage itself would.
#[derive(Clone, Debug)]
pub(crate) struct StageId {
    pub plugin: Arc<str>,
    pub version: Version,
    pub run: RunId,
    pub serial: u64,
    pub optional: bool,
}

/// The stages that a call still has to meet, as indices into the chain as it is now.
#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    pub stages: Vec<usize>,
    /// Whether this completes the set that is in force now, and not the one that the call began with.
    pub follows_the_new_set: bool,
}

/// Plans the rest of a call that has been through `met` and had `ahead` before it. `now` is the chain as it is now.
pub(crate) fn resume(met: &[StageId], ahead: &[StageId], now: &[StageId]) -> Option<Route> {
    // A plugin with two stages may carry something from one to the other, so both must be of the same instance.
    let was_restarted = |stage: &StageId| now.iter().all(|other| other.run != stage.run);
    let is_half_met = |stage: &StageId| met.iter().any(|other| other.run == stage.run);
    if required(ahead).any(|stage| is_half_met(stage) && was_restarted(stage)) {
        return None;
    }
    through_the_new_set(met, now).or_else(|| through_the_old_set(met, ahead, now))
}

/// This is possible if the chain now begins with the very versions that the call has met.
fn through_the_new_set(met: &[StageId], now: &[StageId]) -> Option<Route> {
    let mut required_now = now.iter().enumerate().filter(|(_, stage)| !stage.optional);
    let mut next = 0;
    for stage in required(met) {
        let (index, _) = required_now.next().filter(|(_, same)| same.version == stage.version)?;
        next = index + 1;
    }
    if required_now.any(|(_, stage)| is_met(stage, met)) {
        return None;
    }
    // An optional plugin that was behind the call stays behind it.
    let last_met = now.iter().rposition(|stage| is_met(stage, met)).map_or(0, |index| index + 1);
    let is_due = |index: &usize| !is_met(&now[*index], met) && (!now[*index].optional || *index >= last_met);
    Some(Route { stages: (next..now.len()).filter(is_due).collect(), follows_the_new_set: true })
}

/// This is possible if every required version that was ahead still runs. They are met in their old order.
fn through_the_old_set(met: &[StageId], ahead: &[StageId], now: &[StageId]) -> Option<Route> {
    let mut stages = Vec::new();
    for old in ahead {
        let is_successor = |stage: &StageId| {
            if stage.run == old.run { stage.serial == old.serial } else { stage.version == old.version }
        };
        let successors: Vec<_> = (0..now.len()).filter(|index| is_successor(&now[*index])).collect();
        if !old.optional && !successors.iter().any(|index| !now[*index].optional) {
            return None;
        }
        for index in successors {
            if !stages.contains(&index) && !is_met(&now[index], met) {
                stages.push(index);
            }
        }
    }
    Some(Route { stages, follows_the_new_set: false })
}

fn required(stages: &[StageId]) -> impl Iterator<Item = &StageId> {
    stages.iter().filter(|stage| !stage.optional)
}

/// Whether the call has met this very stage, or its plugin in another instance.
fn is_met(stage: &StageId, met: &[StageId]) -> bool {
    met.iter().any(|other| other.plugin == stage.plugin && (other.run != stage.run || other.serial == stage.serial))
}
