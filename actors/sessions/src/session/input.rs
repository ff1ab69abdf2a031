//! The ways to give a session something to do.

use hookyard_api::domains::command::Invocation;
use hookyard_api::hook::events::{Delivery, Prompt, PromptEvent};
use hookyard_api::hook::{MAX_DEPTH, SessionPrompt, at_depth, depth};
use hookyard_kernel::{Error, ErrorKind, Object, id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::Command;
use super::storage::{Keys, StoredSessions, check_id, check_metadata, check_nesting};
use super::{InboxItem, Input, Sessions, Span, UserInput, attachment};

/// How input enters a session.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    /// The id of its message, starting with `msg_`. Input that is sent again with the same id is admitted once.
    pub id: Option<String>,
    /// When it reaches the model.
    #[serde(default)]
    pub delivery: Delivery,
    /// If false, it does not set the session running, and waits for input that does.
    pub resume: Option<bool>,
}

/// A prompt to be sent. A string converts to one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NewPrompt {
    /// Kept with the message.
    pub metadata: Option<Object>,
    /// How it enters the session.
    #[serde(flatten)]
    pub admission: Admission,
    /// What is said.
    #[serde(flatten)]
    pub prompt: Prompt,
}

/// What a plugin says in a user's place. A string converts to one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Synthetic {
    /// What the model is sent.
    pub text: String,
    /// What to show people instead.
    pub description: Option<String>,
    /// Kept with the message.
    pub metadata: Option<Object>,
    /// How it enters the session.
    #[serde(flatten)]
    pub admission: Admission,
}

impl From<&str> for NewPrompt {
    fn from(text: &str) -> Self {
        Self { prompt: Prompt { text: text.into(), ..Prompt::default() }, ..Self::default() }
    }
}

impl From<&str> for Synthetic {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Admission {
    fn message_id(&self) -> Result<String, Error> {
        let id = self.id.clone().unwrap_or_else(|| id::ascending("msg"));
        check_id("msg_", &id).map_err(|error| error.within("id"))?;
        Ok(id)
    }
}

impl Sessions<'_> {
    /// Runs the `prompt` hook, reads the attached files and admits the prompt. It does not wait for the model.
    pub async fn prompt(self, id: &str, prompt: impl Into<NewPrompt>) -> Result<InboxItem, Error> {
        let NewPrompt { metadata, admission, prompt } = prompt.into();
        let session = self.get(id).await?;
        let message_id = admission.message_id()?;
        // A prompt that is sent again has been through the hook already.
        if admission.id.is_some()
            && let Some(earlier) =
                StoredSessions(self.ctx.store()).get::<InboxItem>(&Keys(id).admitted(&message_id)).await?
        {
            return self.admit(id, message_id, earlier.input, admission).await;
        }
        let mut event = PromptEvent {
            session_id: id.to_owned(),
            message_id: message_id.clone(),
            prompt,
            metadata,
            delivery: admission.delivery,
            extra: Object::new(),
        };
        self.run(SessionPrompt, &mut event).await?;
        let PromptEvent { prompt: Prompt { text, files, mut extra }, metadata, delivery, .. } = event;
        let files = attachment::read(self.ctx, &session, files).await?;
        let agents = extra.remove("agents");
        let skills = extra.remove("skills");
        let content = UserInput { text, files, agents, skills, description: None, metadata };
        self.admit(id, message_id, Input::User(content), Admission { delivery, ..admission }).await
    }

    /// Admits a message that the model takes for the user's. The `prompt` hook does not see it.
    pub async fn synthetic(self, id: &str, message: impl Into<Synthetic>) -> Result<InboxItem, Error> {
        let Synthetic { text, description, metadata, admission } = message.into();
        let content = UserInput { text, description, metadata, ..UserInput::default() };
        self.admit(id, admission.message_id()?, Input::Synthetic(content), admission).await
    }

    /// Asks for the history to be replaced with a summary. It does not wait for that.
    pub async fn compact(self, id: &str, admission: Admission) -> Result<InboxItem, Error> {
        self.admit(id, admission.message_id()?, Input::Compaction {}, admission).await
    }

    /// Runs a command to its end. The model is sent nothing unless the command prompts.
    pub async fn command(self, id: &str, name: &str, prompt: Prompt, delivery: Delivery) -> Result<(), Error> {
        let depth = checked_depth()?;
        let session_id = self.get(id).await?.id.clone();
        let command = self.ctx.command().get(name).await?;
        at_depth(depth + 1, command.execute.call(Invocation { session_id, prompt, delivery })).await.map(drop)
    }

    async fn admit(self, session: &str, id: String, input: Input, how: Admission) -> Result<InboxItem, Error> {
        if let Input::User(content) | Input::Synthetic(content) = &input {
            check_metadata(&content.metadata)?;
            check_nesting(content.agents.iter().chain(&content.skills)).map_err(|error| error.within("prompt"))?;
        }
        let item = InboxItem { id, session_id: session.into(), time: Span::begin(), input, delivery: how.delivery };
        let has_chosen_id = how.id.is_some();
        let resume = how.resume.unwrap_or(true);
        let command = Command::Admit { item: item.into(), has_chosen_id, resume, depth: checked_depth()? };
        Ok(self.send(session, command).await?.items.remove(0))
    }
}

/// How many hooks and tools deep the caller is, or an error at the limit.
///
/// The steps that answer a prompt run at its sender's depth. So hooks that keep prompting each other reach the limit.
fn checked_depth() -> Result<u32, Error> {
    if depth() >= MAX_DEPTH {
        let message = format!("hooks, tools and commands have been prompting one another {MAX_DEPTH} deep");
        return Err(ErrorKind::Errored.because(message));
    }
    Ok(depth())
}
