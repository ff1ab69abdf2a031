//! A model check of the hand-over from one instance of a required plugin to the next.
//!
//! It runs the real chain, dispatcher and instance under shuttle, with the supervisor's steps in the order in which
//! `plugin::lifecycle` takes them. shuttle switches tasks between those steps, at every wait and inside every stage,
//! but not inside arc-swap or tokio's primitives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;
use shuttle::future::{block_on, spawn, yield_now};

use super::ExecuteBefore;
use super::chain::{AnyChain, Chain, Door, Plain};
use super::dispatch::Call;
use super::stage::{Handler, Stage};
use crate::domains::tool::ToolCall;
use crate::plugin::{Change, Hold, Instance, Phase, Record, Settings};

#[derive(Clone, Copy)]
struct Supervisor {
    crashes: bool,
    holds: bool,
    drains: bool,
}

const CORRECT: Supervisor = Supervisor { crashes: false, holds: true, drains: true };

/// Adds a stage that counts itself on the event, and must not be running once `finalized` is set.
fn add_stage(chain: &Chain<ExecuteBefore>, instance: &Arc<Instance>, finalized: Arc<AtomicBool>) {
    let plugin = instance.id().to_owned();
    let handler = move |call: &mut ToolCall| {
        shuttle::thread::yield_now();
        assert!(!finalized.load(SeqCst), "a stage ran after its finalizers");
        call.input[&plugin] = (call.input[&plugin].as_u64().unwrap_or(0) + 1).into();
        Ok(())
    };
    let stage = Stage::new(instance.place(String::new()).unwrap(), Handler::Sync(Box::new(handler)), None);
    chain.edit(|stages, _, _| stages.push(Arc::new(stage)));
}

async fn call(chain: Arc<Chain<ExecuteBefore>>) {
    let (host, mut event) = (Instance::host(), ToolCall::new("read", json!({})));
    let outcome = match chain.run_plain(&mut event) {
        Plain::Done(outcome) => outcome,
        // All of shuttle's tasks share one thread, and so the slot in which tokio keeps a task's depth.
        Plain::Declined { timed } => super::at_depth(0, Call::new(&host, timed).run(&chain, &mut event)).await,
    };
    outcome.unwrap();
    assert_eq!(event.input, json!({ "first": 1, "guard": 1 }), "a call did not meet each plugin once");
}

async fn hand_over(supervisor: Supervisor, callers: usize, is_warm: bool) {
    let (chain, finalized) = (Arc::new(Chain::default()), Arc::<AtomicBool>::default());
    let [first, guard] = ["first", "guard"].map(|id| Record::new(id.into()));
    guard.position.store(1, SeqCst);
    let [first, old, new] =
        [first, guard.clone(), guard].map(|record| Instance::new(record, Settings::default(), None));
    add_stage(&chain, &first, Arc::default());
    add_stage(&chain, &old, finalized.clone());
    chain.set_door(Door::Open);
    // A chain's first calls are timed, and so take the general path. Later ones take the plain path.
    (0..if is_warm { 600 } else { 0 }).for_each(|_| _ = chain.meter.count());
    let calls: Vec<_> = (0..callers).map(|_| spawn(call(chain.clone()))).collect();

    yield_now().await;
    old.advance(if supervisor.crashes { Phase::Down } else { Phase::Stopping });
    yield_now().await;
    let hold = supervisor.holds.then(|| Hold::new(&old));
    chain.change(&Change::Withdraw { instance: old.clone(), hold, reloading: !supervisor.crashes });
    old.in_flight.close();
    if !supervisor.crashes {
        if supervisor.drains {
            old.in_flight.wait().await;
        }
        old.advance(Phase::Down);
        finalized.store(true, SeqCst);
    }
    yield_now().await;
    add_stage(&chain, &new, Arc::default());
    yield_now().await;
    chain.change(&Change::Release(new.record.id.clone()));
    for call in calls {
        call.await.unwrap();
    }
    assert!(old.in_flight.is_empty(), "the old instance never drained");
}

/// Tries every schedule with one caller, and a seeded sample of those with three.
fn check(supervisor: Supervisor) {
    // A waiting call sets a tokio timer. Nothing drives it, so a call that would wait for ever is a deadlock.
    let timers = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _entered = timers.enter();
    let mut config = shuttle::Config::new();
    (config.stack_size, config.failure_persistence) = (1 << 20, shuttle::FailurePersistence::None);
    for is_warm in [false, true] {
        let every = shuttle::Runner::new(shuttle::scheduler::DfsScheduler::new(None, false), config.clone());
        let tried = every.run(move || block_on(hand_over(supervisor, 1, is_warm)));
        let sample = shuttle::Runner::new(shuttle::scheduler::RandomScheduler::new_from_seed(1, 3000), config.clone());
        let sampled = sample.run(move || block_on(hand_over(supervisor, 3, is_warm)));
        println!("all {tried} schedules of one caller, and {sampled} of three");
    }
}

#[test]
fn every_call_meets_exactly_one_instance_through_a_reload() {
    check(CORRECT);
}

#[test]
fn every_call_meets_exactly_one_instance_through_a_crash() {
    check(Supervisor { crashes: true, ..CORRECT });
}

#[test]
#[should_panic = "a call did not meet each plugin once"]
fn the_check_notices_a_missing_hold() {
    check(Supervisor { holds: false, ..CORRECT });
}

#[test]
#[should_panic = "a stage ran after its finalizers"]
fn the_check_notices_a_missing_drain() {
    check(Supervisor { drains: false, ..CORRECT });
}
