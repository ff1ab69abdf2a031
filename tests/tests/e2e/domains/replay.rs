//! After any history, each domain is what a fresh replay of the live transforms makes of it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hookyard::domain::NamedDomain;
use hookyard::plugin::{Control, Spec, State, Supervision};
use hookyard::{Context, Core, Registration};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::edits::{Edit, Verb, view};
use super::{core, folder, until};

const PLUGINS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    Register(usize, Edit),
    /// Picks one of the live edits, if there is any.
    Dispose(usize),
    /// Changes what the transforms read, and reloads every domain.
    Reload,
    Control(usize, Control),
    /// Loads a new version of a plugin, whose setup makes these edits.
    Replace(usize, Vec<Edit>),
}

fn edit() -> impl Strategy<Value = Edit> {
    let verb = prop_oneof![3 => Just(Verb::Add), 2 => Just(Verb::Update), 1 => Just(Verb::Remove)];
    (verb, prop::sample::select(&["a", "b", "c"][..]), any::<u16>()).prop_map(|(verb, key, mark)| Edit {
        verb,
        key,
        mark,
    })
}

fn setup() -> impl Strategy<Value = Vec<Edit>> {
    prop::collection::vec(edit(), 0..3)
}

fn step() -> impl Strategy<Value = Step> {
    let control = prop::sample::select(&[Control::Restart, Control::Kill, Control::Stop, Control::Start][..]);
    prop_oneof![
        3 => (0..PLUGINS, edit()).prop_map(|(plugin, edit)| Step::Register(plugin, edit)),
        2 => (0..100_usize).prop_map(Step::Dispose),
        1 => Just(Step::Reload),
        4 => (0..PLUGINS, control).prop_map(|(plugin, control)| Step::Control(plugin, control)),
        1 => (0..PLUGINS, setup()).prop_map(|(plugin, edits)| Step::Replace(plugin, edits)),
    ]
}

/// An edit that should be in force.
struct Live {
    plugin: usize,
    in_setup: bool,
    edit: Edit,
    registrations: Vec<Registration>,
}

/// What the plugins have done, as they themselves note it.
#[derive(Clone, Default)]
struct Record {
    outside: Arc<AtomicU32>,
    contexts: Arc<Mutex<[Option<Context>; PLUGINS]>>,
    live: Arc<Mutex<Vec<Live>>>,
}

impl Record {
    fn spec(&self, plugin: usize, edits: Vec<Edit>) -> Spec {
        let record = self.clone();
        let setup = move |ctx: Context| {
            let (record, edits) = (record.clone(), edits.clone());
            async move {
                record.forget(plugin);
                for edit in edits {
                    record.register(&ctx, plugin, edit, true).await;
                }
                record.contexts.lock().unwrap()[plugin] = Some(ctx);
                Ok(())
            }
        };
        let supervision = Supervision { max_crashes: usize::MAX, backoff: Duration::ZERO, ..Supervision::default() };
        Spec::new(&plugin.to_string(), setup).supervision(supervision)
    }

    async fn register(&self, ctx: &Context, plugin: usize, edit: Edit, in_setup: bool) {
        let registrations = edit.register(ctx, &self.outside).await.unwrap();
        self.live.lock().unwrap().push(Live { plugin, in_setup, edit, registrations });
    }

    fn forget(&self, plugin: usize) {
        self.live.lock().unwrap().retain(|live| live.plugin != plugin);
        self.contexts.lock().unwrap()[plugin] = None;
    }

    fn context(&self, plugin: usize) -> Option<Context> {
        self.contexts.lock().unwrap()[plugin].clone()
    }

    /// Those of setup by plugin, and then the later ones by age.
    fn in_order(&self) -> Vec<Edit> {
        let mut live = self.live.lock().unwrap();
        live.sort_by_key(|live| if live.in_setup { live.plugin } else { PLUGINS });
        live.iter().map(|live| live.edit).collect()
    }

    async fn take(&self, step: Step, core: &Core, specs: &mut [Spec]) {
        let host = core.context();
        match step {
            Step::Register(plugin, edit) => {
                if let Some(ctx) = self.context(plugin) {
                    self.register(&ctx, plugin, edit, false).await;
                }
            }
            Step::Dispose(pick) => {
                let at = pick.checked_rem(self.live.lock().unwrap().len());
                let registrations = at.map(|at| self.live.lock().unwrap().remove(at).registrations);
                for registration in registrations.into_iter().flatten() {
                    registration.dispose().await.unwrap();
                }
            }
            Step::Reload => {
                self.outside.fetch_add(1, SeqCst);
                for domain in NamedDomain::all(host) {
                    domain.reload(host).await.unwrap();
                }
            }
            Step::Control(plugin, Control::Kill) if self.context(plugin).is_none() => {}
            Step::Control(plugin, control) => {
                if matches!(control, Control::Stop | Control::Kill) {
                    self.forget(plugin);
                }
                core.control(&plugin.to_string(), control).await.unwrap();
                let is_back = || self.context(plugin).is_some() && host.plugin().list()[plugin].state == State::Active;
                until("the restart", async || control != Control::Kill || is_back()).await;
            }
            Step::Replace(plugin, edits) => {
                specs[plugin] = self.spec(plugin, edits);
                core.apply(specs.to_vec()).await.unwrap();
            }
        }
    }
}

async fn check(setups: Vec<Vec<Edit>>, steps: Vec<Step>) {
    let ((_keep, root), record) = (folder(), Record::default());
    let mut specs: Vec<_> = setups.into_iter().enumerate().map(|(plugin, edits)| record.spec(plugin, edits)).collect();
    let tested = core(&root, specs.clone()).await;
    for step in steps {
        record.take(step.clone(), &tested, &mut specs).await;
        let seen = view(tested.context()).await;
        let untouched = Record { outside: record.outside.clone(), ..Record::default() };
        let fresh = core(&root, vec![untouched.spec(0, record.in_order())]).await;
        assert_eq!(seen, view(fresh.context()).await, "after {step:?}");
        fresh.shutdown().await;
    }
    tested.shutdown().await;
}

#[test]
fn after_any_mix_of_register_dispose_reload_and_restart_each_domain_equals_a_fresh_replay() {
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let config = Config { cases: 32, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let history = (prop::collection::vec(setup(), PLUGINS), prop::collection::vec(step(), 1..16));
    let outcome = runner.run(&history, |(setups, steps)| {
        tokio.block_on(check(setups, steps));
        Ok(())
    });
    outcome.unwrap();
}
