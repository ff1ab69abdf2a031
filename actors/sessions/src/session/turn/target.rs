//! The agent and the model of a request.

use std::sync::Arc;

use hookyard_api::domains::agent::Agent;
use hookyard_api::domains::model::{Cost, Model};
use hookyard_api::hook::events::{Conversation, Message, ModelCall, ModelRef, RequestKind, SystemPart};
use hookyard_api::llm::{FailureKind, ModelFailure, Usage};
use hookyard_kernel::Object;
use hookyard_kernel::wire::SharedList;

use crate::Context;
use crate::session::{Assistant, SessionInfo, Spent};

/// The most tokens that are kept free for the next answer and for a summary.
const RESERVED_TOKENS: u64 = 20_000;

const NO_MODEL: &str = r#"no model is available; add a provider to opencode.json, as in

  {
    "providers": {
      "local": {
        "package": "@opencode/ai/providers/openai-compatible",
        "settings": { "baseURL": "http://127.0.0.1:8080/v1" },
        "models": { "my-model": {} }
      }
    }
  }"#;

/// The agent that makes a request, and the model that it goes to.
pub struct RequestTarget {
    session_id: String,
    pub agent: Arc<Agent>,
    pub model: ModelRef,
    definition: Arc<Model>,
}

/// The system prompt. It has nothing that changes from step to step, so that providers can cache it.
pub(super) fn instructions(ctx: &Context, agent: &Agent) -> String {
    let default = "You are an assistant that works on the user's project. Use the tools to find things out and to make \
        changes, and say briefly what you did.";
    format!(
        "{}\n\nThe working directory is {}.",
        agent.system.as_deref().unwrap_or(default),
        ctx.location().directory.display()
    )
}

impl RequestTarget {
    pub async fn of(ctx: &Context, session: &SessionInfo) -> Result<Self, ModelFailure> {
        Self::choose(ctx, &session.id, session.agent.as_deref(), session.model.clone()).await
    }

    /// Without a model, it is the agent's or else the default one.
    pub async fn choose(
        ctx: &Context,
        session_id: &str,
        agent_id: Option<&str>,
        model: Option<ModelRef>,
    ) -> Result<Self, ModelFailure> {
        let agent = ctx.agent().get_or_default(agent_id).await?;
        let model = match model.or_else(|| agent.model.clone()) {
            Some(model) => model,
            None => ctx.model().default().await?.ok_or_else(|| FailureKind::NoRoute.because(NO_MODEL))?.reference(),
        };
        let definition = ctx.model().get(&model).await.map_err(|error| FailureKind::NoRoute.because(error))?;
        Ok(Self { session_id: session_id.into(), agent, model, definition })
    }

    pub fn system(&self, ctx: &Context) -> Vec<SystemPart> {
        vec![SystemPart::new(instructions(ctx, &self.agent))]
    }

    /// A request that offers no tools.
    pub fn request<R>(
        &self,
        kind: RequestKind,
        system: Vec<SystemPart>,
        messages: SharedList<Message>,
    ) -> Conversation<R> {
        Conversation {
            system,
            messages,
            tools: Default::default(),
            options: Object::new(),
            result: None,
            call: self.call(kind),
        }
    }

    pub(super) fn call(&self, kind: RequestKind) -> ModelCall {
        ModelCall {
            session_id: self.session_id.clone(),
            agent: self.agent.id.clone(),
            model: self.model.clone(),
            kind,
            extra: Object::new(),
        }
    }

    /// Used in place of a model call when a hook has supplied the `result`. As in OpenCode, `model.request` still runs.
    pub(super) async fn skip(&self, ctx: &Context, kind: RequestKind) -> Result<(), ModelFailure> {
        ctx.llm().route(&self.call(kind)).await.map(drop)
    }

    pub(super) fn blank_answer(&self) -> Assistant {
        Assistant {
            agent: self.agent.id.clone(),
            model: self.model.clone(),
            content: Vec::new(),
            finish: None,
            spent: Spent::default(),
            error: None,
        }
    }

    pub(super) fn calls_tools(&self) -> bool {
        self.definition.capabilities.tools
    }

    /// Whether a context of so many tokens should be compacted before it grows.
    pub(super) fn is_nearly_full(&self, tokens: u64) -> bool {
        let window = self.definition.limit.input.unwrap_or(self.definition.limit.context);
        window > 0 && tokens >= window - RESERVED_TOKENS.min(window / 8)
    }

    /// Prices are per million tokens. Those of the highest tier that the input reaches apply.
    pub(super) fn price(&self, tokens: Usage) -> Spent {
        let input = tokens.input as f64;
        let output = tokens.output as f64 + tokens.reasoning as f64;
        let read = tokens.cache.read as f64;
        let write = tokens.cache.write as f64;
        let is_reached =
            |prices: &&Cost| prices.tier.as_ref().is_none_or(|tier| input + read + write > tier.size as f64);
        let tier_size = |prices: &&Cost| prices.tier.as_ref().map(|tier| tier.size);
        let Some(prices) = self.definition.cost.iter().filter(is_reached).max_by_key(tier_size) else {
            return Spent { cost: 0.0, tokens };
        };
        let cost =
            (input * prices.input + output * prices.output + read * prices.cache.read + write * prices.cache.write)
                / 1e6;
        Spent { cost: if cost.is_finite() { cost } else { 0.0 }, tokens }
    }
}
