//! Questions to a model that leave no message behind.

use hookyard_api::hook::SessionGenerate;
use hookyard_api::hook::events::{Conversation, Message, ModelRef, RequestKind, Role, placeholder};
use hookyard_kernel::Error;
use hookyard_kernel::wire::SharedList;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::Command;
use super::history::History;
use super::turn::{RequestTarget, complete};
use super::{Sessions, Spent};
use crate::Context;

/// What a model said.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Generated {
    /// The text.
    pub text: String,
    /// What the call used.
    #[serde(flatten)]
    pub spent: Spent,
}

/// Model calls that belong to no session, from [`Context::generate`].
#[derive(Clone, Copy)]
pub struct Generate<'a>(&'a Context);

impl Context {
    /// Asks a model outside of any session.
    pub fn generate(&self) -> Generate<'_> {
        Generate(self)
    }
}

impl Generate<'_> {
    /// Asks this model, or the default one, with no system prompt. Cancelling this ends the call.
    pub async fn text(self, prompt: &str, model: Option<ModelRef>) -> Result<Generated, Error> {
        let target = RequestTarget::choose(self.0, &placeholder::session(), None, model).await?;
        let messages = SharedList::from_iter([Message::text(Role::User, prompt)]);
        let request: Conversation = target.request(RequestKind::Generate, Vec::new(), messages);
        Ok(complete(self.0, &target, request).await?)
    }
}

impl Sessions<'_> {
    /// Asks the session's model, with its history and through the `generate` hook. No tools are offered.
    ///
    /// It runs beside any execution under way. Cancelling this ends the call.
    pub async fn generate(self, id: &str, prompt: &str) -> Result<Generated, Error> {
        let session = self.get(id).await?;
        // An unknown agent is checked here so that the caller gets `NotFound`, not a model failure.
        if let Some(agent) = &session.agent {
            self.ctx.agent().get(agent).await?;
        }
        let target = RequestTarget::of(self.ctx, &session).await?;
        let mut messages = History::load(self.ctx, id, &target.model).await?.messages;
        messages.push(Message::text(Role::User, prompt).into());
        let mut request = target.request(RequestKind::Generate, target.system(self.ctx), messages);
        self.run(SessionGenerate, &mut request).await?;
        let generated = complete(self.ctx, &target, request).await?;
        self.send(id, Command::AddUsage(generated.spent)).await?;
        Ok(generated)
    }
}
