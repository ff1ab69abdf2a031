//! A deterministic simulation of the real planner, under seeded random histories of edits and faults.
//!
//! [`world`] plays the user, the plugins and the callers. [`rules`] says what must hold, without asking the planner.
//! `HOOKYARD_HISTORIES` sets how many histories are tried.

mod calls;
mod rules;
mod world;

use world::{Fault, World};

/// Plays this many histories, and gives how many calls passed, were rejected, were refused, and resumed on the way.
fn simulate(histories: u64, fault: Option<Fault>) -> [u64; 4] {
    let mut totals = [0; 4];
    for seed in 0..histories {
        let mut world = World::new(seed, fault);
        for _ in 0..120 {
            world.take_a_turn();
        }
        world.mend_and_come_to_rest();
        for (total, count) in totals.iter_mut().zip(world.counts) {
            *total += count;
        }
    }
    totals
}

#[test]
fn no_history_lets_a_forbidden_call_pass_and_each_ends_with_the_wanted_plugins_in_force() {
    let histories = std::env::var("HOOKYARD_HISTORIES").map_or(3000, |number| number.parse().unwrap());
    let [passed, rejected, refused, resumed] = simulate(histories, None);
    println!("{histories} histories: {passed} passed, {rejected} rejected, {refused} refused, {resumed} resumed");
    assert!(passed > histories && rejected > histories, "the calls hardly got through");
    assert!(refused > 0 && resumed > 0, "no call ran into trouble");
}

#[test]
#[should_panic = "rule 2"]
fn the_checks_notice_a_guard_that_leaves_although_its_upgrade_does_not_load() {
    simulate(3000, Some(Fault::OverlooksBrokenNewcomers));
}

#[test]
#[should_panic = "rule 3"]
fn the_checks_notice_a_call_that_resumes_by_position() {
    simulate(3000, Some(Fault::ResumesByPosition));
}

#[test]
#[should_panic = "rule 1"]
fn the_checks_notice_a_denial_that_waits_behind_another_plugin() {
    simulate(3000, Some(Fault::ConfigIsNotUrgent));
}
