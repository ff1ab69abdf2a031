//! The one path of a tool call: `execute.before`, validation, permission, execution, `execute.after`.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::context::Ask;
use super::{Tool, ToolContext, ToolError, ToolResult, Tools, Toolset, coerce};
use crate::hook::events::{ToolOutcome, stand_in};
use crate::hook::{Evaluate, ExecuteAfter, ExecuteBefore, Guards, MAX_DEPTH, at_depth, depth};
use crate::permission::{Action, Check, Source};
use crate::plugin::{Phase, State};
use crate::wire::Callback;
use crate::{Context, Error, ErrorKind, Object, domain};

/// A call of a tool. It is also the event of `tool.execute.before`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// The tool's effective name.
    pub tool: String,
    /// The session.
    #[serde(rename = "sessionID", default = "stand_in::session")]
    pub session_id: String,
    /// The agent, whose permission rules apply.
    #[serde(default = "stand_in::agent")]
    pub agent: String,
    /// The message that made the call.
    #[serde(rename = "messageID", default = "stand_in::message")]
    pub message_id: String,
    /// The call's id.
    #[serde(default = "stand_in::call")]
    pub id: String,
    /// The arguments, not yet validated.
    pub input: Value,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl ToolCall {
    /// A call that belongs to no session.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self {
            tool: tool.into(),
            session_id: stand_in::session(),
            agent: stand_in::agent(),
            message_id: stand_in::message(),
            id: stand_in::call(),
            input,
            extra: Object::new(),
        }
    }
}

/// How a tool call finds its tool.
#[derive(Clone, Default)]
pub struct CallOptions {
    /// The tools that a model was offered, by the names it knows them by. Without this, the current ones are used.
    pub offered: Option<Arc<Toolset>>,
}

impl Tools<'_> {
    /// Makes one whole tool call. A tool's own error and a refusal are both [`ErrorKind::Rejected`].
    ///
    /// Cancelling this cancels the tool, and `execute.after` does not run. A hook or a tool may call this.
    pub async fn call(self, call: ToolCall) -> Result<ToolResult, Error> {
        self.call_with(call, CallOptions::default()).await
    }

    /// Like [`Tools::call`], for a call that a model made.
    pub async fn call_with(self, mut call: ToolCall, options: CallOptions) -> Result<ToolResult, Error> {
        // Guards judge the input that the tool will get, so quoted numbers are unquoted before they see it.
        let toolset = match &options.offered {
            Some(offered) => offered.clone(),
            None => self.snapshot().await?,
        };
        toolset.tools.get(&call.tool).inspect(|tool| coerce(tool.input.json(), &mut call.input));

        // A hook may edit the identifying fields too, but those edits count for nothing.
        let mut guards = Guards::new();
        let identity = (call.session_id.clone(), call.agent.clone(), call.message_id.clone(), call.id.clone());
        self.run_guarded(ExecuteBefore, &mut call, &mut guards).await?;
        (call.session_id, call.agent, call.message_id, call.id) = identity;

        let tool = self.resolve(&toolset, &call.tool, options.offered.is_none()).await?;
        call.tool.clone_from(&tool.id);
        let running = Running { ctx: self.0.ctx.clone(), call, guards };
        let (call, outcome) = running.execute(&tool).await;
        // The failure of a plugin's process or of a guard is not the tool's to report, nor a hook's to cover up.
        let failure = match &outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Invalid | ErrorKind::Errored) => {
                Some(error.clone())
            }
            Err(error) => return Err(error.clone()),
            Ok(_) => None,
        };
        let mut event = ToolOutcome::new(call, outcome.map_err(|error| ToolError::of(&error)));
        self.run(ExecuteAfter, &mut event).await?;
        event.into_result().map_err(|edited| {
            let edited = Error::from(edited);
            let Some(failure) = failure else { return edited };
            let error =
                edited.data().cloned().into_iter().fold(failure.kind().because(edited.message()), Error::with_data);
            failure.plugin().into_iter().fold(error, Error::by)
        })
    }

    /// Finds a tool. If its plugin is on its way back, this waits for the new instance's tool of that name.
    async fn resolve(self, toolset: &Toolset, name: &str, is_current: bool) -> Result<Arc<Tool>, Error> {
        let is_served =
            |tool: &Tool| tool.execute.function().owner().is_none_or(|owner| !owner.has_reached(Phase::Stopping));
        let (id, plugin) = match domain::find(&toolset.tools, name) {
            Ok(tool) if is_served(&tool) => return Ok(tool),
            Ok(tool) => (tool.id.clone(), tool.execute.function().owner().map(|owner| owner.record.id.clone())),
            Err(_) if is_current => (name.to_owned(), None),
            Err(unknown) => return Err(unknown),
        };
        let ctx = self.0.ctx;
        let changes = ctx.hub.bus.subscribe(Some(vec!["plugin.updated".into()]));
        let is_coming_back = || {
            ctx.hub.roster.load().iter().any(|record| {
                let facts = record.facts.lock();
                let has_just_died = facts.instance.upgrade().is_some_and(|instance| instance.crash_cause().is_some());
                let is_away = facts.state == State::Restarting || (facts.state == State::Active && has_just_died);
                is_away
                    && plugin.as_ref().is_none_or(|plugin| *plugin == record.id)
                    && record.id != ctx.instance.record.id
            })
        };
        let back = async {
            while is_coming_back() {
                changes.next().await;
            }
        };
        tokio::time::timeout(ctx.settings().supervision.patience, back).await.ok();
        domain::find(&self.snapshot().await?.tools, &id)
    }
}

/// A call that has passed `execute.before`.
struct Running {
    ctx: Context,
    call: ToolCall,
    guards: Guards,
}

impl Running {
    async fn execute(self, tool: &Tool) -> (ToolCall, Result<ToolResult, Error>) {
        let running = Arc::new(self);
        let outcome = async {
            let ToolCall { session_id, agent, message_id, id, input, .. } = running.call.clone();
            let invalid = |problem| ErrorKind::Invalid.because(format!("invalid input for {}: {problem}", tool.id));
            tool.input.validate(&input).map_err(invalid)?;
            if !tool.options.checks_permission {
                running.permit(Action::new(tool.action(), ["*"])).await?;
            }
            let (ended, serving, depth) = (CancellationToken::new(), Arc::downgrade(&running), depth());
            let _ends_with_the_call = ended.clone().drop_guard();
            let host = Callback::new(move |ask| {
                let running =
                    serving.upgrade().ok_or_else(|| ErrorKind::Unavailable.because("the tool call has ended"));
                at_depth(depth + 1, async move { Ok(running?.serve(ask).await?) })
            });
            let context = ToolContext { session_id, agent, message_id, id, host, ended };
            let mut result = tool.execute.call((input, context)).await?;
            if let (Some(schema), Some(output)) = (&tool.output, &result.output) {
                let invalid =
                    |problem| ErrorKind::Errored.because(format!("invalid output from {}: {problem}", tool.id));
                schema.validate(output).map_err(invalid)?;
            }
            result.parts();
            Ok(result)
        };
        let outcome = outcome.await;
        (Arc::try_unwrap(running).map_or_else(|shared| shared.call.clone(), |own| own.call), outcome)
    }

    fn serve(&self, ask: Ask) -> BoxFuture<'_, Result<Option<ToolResult>, Error>> {
        let ToolCall { session_id, message_id, id, .. } = &self.call;
        async move {
            match ask {
                Ask::Progress(update) => self.ctx.event().publish("session.tool.progress", || {
                    json!({ "sessionID": session_id, "assistantMessageID": message_id, "id": id, "metadata": update })
                }),
                Ask::Permit(action) => self.permit(action).await?,
                Ask::Call(..) if depth() > MAX_DEPTH => {
                    return Err(ErrorKind::Errored.because(format!("tools are calling each other {MAX_DEPTH} deep")));
                }
                Ask::Call(tool, input) => return self.ctx.tool().call(ToolCall { tool, input, ..self.call.clone() }).await.map(Some),
            }
            Ok(None)
        }
        .boxed()
    }

    /// A guard may note something in `execute.before` and act on it in `evaluate`, so it must be the same instance.
    /// One that was reloaded in good order, and takes no part in `evaluate`, has lost nothing.
    async fn permit(&self, action: Action) -> Result<(), Error> {
        let ToolCall { session_id, agent, message_id, id, .. } = &self.call;
        let source = Some(Source::Tool { message_id: message_id.clone(), id: id.clone() });
        let check = Check { session_id: session_id.clone(), agent: Some(agent.clone()), source, action };
        let evaluation = self.ctx.permission().evaluate(&check).await?;
        for guard in self.guards.iter().filter(|guard| guard.has_reached(Phase::Down)) {
            let evaluates = || self.ctx.hooks().chain::<Evaluate>().plugins().iter().any(|plugin| plugin == guard.id());
            if guard.crash_cause().is_some() || evaluates() {
                let message = "it restarted between tool.execute.before and the permission check";
                return Err(ErrorKind::Unavailable.because(message).by(guard.id()));
            }
        }
        self.ctx.permission().enforce(check, evaluation).await
    }
}
