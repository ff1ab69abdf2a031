//! An execution: the task that runs a session from the input that wakes it until it is idle again.

mod answer;
mod calls;
mod compaction;
mod offer;
mod retry;
mod step;
mod target;
mod text;
mod title;
mod transcript;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub(super) use answer::complete;
use offer::OfferedTools;
pub(super) use target::RequestTarget;

use super::command::{Answer, Command};
use super::history::History;
use super::registry::KeepAlive;
use super::{CompactionReason, InboxItem, Input, Outcome, SessionInfo, SessionMessage, publish};
use crate::Context;
use hookyard_api::hook::events::{Failure, Idle};
use hookyard_api::hook::{SessionIdle, at_depth};
use hookyard_api::llm::ModelFailure;
use hookyard_kernel::{Error, Object};

/// Keeps a session's history from one execution to the next, so that workers need not be sent it again.
pub(super) type HistoryCache = Arc<Mutex<Option<History>>>;

tokio::task_local!(static SESSION: String);

/// Whether the current task is this session's execution, in one of its hooks or tools.
pub(super) fn is_within(id: &str) -> bool {
    SESSION.try_with(|session| session == id).unwrap_or(false)
}

/// Why an execution ends with work undone.
enum Halt {
    Interrupted,
    Failed(Failure),
}

impl Halt {
    fn failure(&self) -> Failure {
        match self {
            Self::Interrupted => Failure::new("aborted", "the session was interrupted"),
            Self::Failed(failure) => failure.clone(),
        }
    }
}

impl From<ModelFailure> for Halt {
    fn from(failure: ModelFailure) -> Self {
        Self::Failed(failure.into())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        ModelFailure::from(error).into()
    }
}

pub(super) struct Execution {
    ctx: Context,
    /// The session, as of the last step's beginning.
    info: Arc<SessionInfo>,
    interrupt: CancellationToken,
    /// `None` until a step needs it.
    history: Option<History>,
    offered_tools: OfferedTools,
    /// How many steps have followed the last input.
    steps: u32,
    has_asked_for_title: bool,
}

impl Execution {
    pub fn spawn(
        ctx: Context,
        info: Arc<SessionInfo>,
        history_cache: HistoryCache,
        interrupt: CancellationToken,
        keep_alive: KeepAlive,
    ) {
        let host = ctx.clone();
        let id = info.id.clone();
        let history = history_cache.lock().take();
        let offered_tools = OfferedTools::default();
        let span = tracing::debug_span!("execution", session = id);
        let mut execution = Self { ctx, info, interrupt, history, offered_tools, steps: 0, has_asked_for_title: false };
        let task = async move {
            let halt = match hookyard_kernel::plugin::catch(SESSION.scope(id, execution.run())).await {
                Ok(ended) => {
                    *history_cache.lock() = execution.history.take();
                    ended.err()
                }
                Err(panic) => Some(Halt::Failed(Failure::new("unknown", format!("the execution {panic}")))),
            };
            let (outcome, error) = match halt {
                None => (Outcome::Succeeded, None),
                Some(Halt::Failed(failure)) if !execution.interrupt.is_cancelled() => (Outcome::Failed, Some(failure)),
                Some(_) => (Outcome::Interrupted, None),
            };
            execution.send(Command::End { outcome, error }).await.ok();
            drop(keep_alive);
        };
        host.state.sessions.executions.spawn_on(task.instrument(span), host.tokio());
    }

    async fn run(&mut self) -> Result<(), Halt> {
        self.until_interrupted(self.ctx.ready()).await?;
        // An unknown agent is not reported here but by the step, so that the input is taken from the inbox first.
        if let Ok(agent) = self.ctx.agent().get_or_default(self.info.agent.as_deref()).await {
            let hash = sha1_smol::Sha1::from(target::instructions(&self.ctx, &agent)).digest().to_string();
            drop(self.send(Command::SetInstructionsHash(hash)));
        }
        // Whether the model has tool results that it has not been sent yet.
        let mut in_turn = false;
        // Whether the model has answered since the `idle` hook last ran.
        let mut has_answered = false;
        let mut depth = 0;
        loop {
            let Answer { info, items, depth: sender_depth } =
                self.send(Command::Deliver { between_turns: !in_turn }).await?;
            self.info = info;
            if !items.is_empty() {
                depth = sender_depth;
            }
            if let [InboxItem { id, input: Input::Compaction {}, .. }] = items.as_slice() {
                at_depth(depth, self.compact(CompactionReason::Manual, Some(id))).await?;
            } else if in_turn || !items.is_empty() {
                at_depth(depth, async {
                    for item in &items {
                        self.receive(item);
                    }
                })
                .await;
                in_turn = at_depth(depth, self.step()).await?;
                has_answered = true;
            } else if has_answered {
                // The hook may add input, so the inbox is looked at once more.
                has_answered = false;
                let mut idle = Idle { session_id: self.info.id.clone(), background: Vec::new(), extra: Object::new() };
                self.until_interrupted(at_depth(depth, self.ctx.hooks().run(SessionIdle, &mut idle))).await??;
            } else if self.interrupt.is_cancelled() {
                return Err(Halt::Interrupted);
            } else {
                return Ok(());
            }
        }
    }

    /// Takes note of input that the actor has added to the session.
    fn receive(&mut self, item: &InboxItem) {
        self.steps = 0;
        if let (Some(history), Some(message)) = (&mut self.history, item.message()) {
            history.push(&message);
        }
        if let Input::User(content) = &item.input
            && self.info.title.is_none()
            && !self.has_asked_for_title
        {
            self.has_asked_for_title = true;
            title::spawn(&self.ctx, self.info.clone(), &content.text);
        }
    }

    /// The history for this model. It is read from the store unless it is cached.
    async fn history(&mut self, target: &RequestTarget) -> Result<&History, Error> {
        let history = match self.history.take().filter(|history| history.is_for(&target.model)) {
            Some(history) => history,
            None => History::load(&self.ctx, &self.info.id, &target.model).await?,
        };
        Ok(self.history.insert(history))
    }

    /// Adds a finished message. Nothing that follows depends on its being stored, so that is not waited for.
    fn append(&mut self, message: SessionMessage) {
        if let Some(history) = &mut self.history {
            history.push(&message);
        }
        drop(self.send(Command::Record { message: message.into(), durably: false }));
    }

    async fn until_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.interrupt.run_until_cancelled(work).await.ok_or(Halt::Interrupted)
    }

    fn send(&self, command: Command) -> impl Future<Output = Result<Answer, Error>> + use<> {
        self.ctx.session().send(&self.info.id, command)
    }

    fn publish(&self, event: &str, data: impl FnOnce() -> Value) {
        publish(&self.ctx, &self.info.id, event, data);
    }

    /// Publishes an event about one answer.
    fn publish_for_step(&self, message_id: &str, event: &str, data: impl FnOnce() -> Value) {
        self.publish(event, || {
            let mut data = data();
            data["assistantMessageID"] = message_id.into();
            data
        });
    }
}
