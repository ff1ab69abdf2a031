//! Sessions: the agent loop that the session hooks intercept.
//!
//! Each session in use has an actor, which owns its record and its inbox and is told of every change by a `Command`.
//! Input that is due makes the actor start an *execution*, a task that calls the model, the hooks and the tools until
//! there is no more to do. So the actor never waits for plugin code, and plugin code may call back into its session.
//!
//! ```
//! # use hookyard_sessions::{prelude::*, session::NewSession};
//! async fn review(ctx: Context) -> Result<()> {
//!     let session = ctx.session().create(NewSession::titled("Review")).await?;
//!     ctx.session().prompt(&session.id, "Review the staged changes").await?;
//!     println!("{:?}", ctx.session().wait(&session.id).await?.outcome);
//!     Ok(())
//! }
//! ```

mod actor;
mod attachment;
mod command;
mod generate;
mod history;
mod inbox;
mod info;
mod input;
mod listing;
mod message;
mod operations;
mod ownership;
mod record;
mod registry;
mod state;
mod storage;
mod turn;

use std::ops::Deref;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexSet;
use serde_json::Value;

pub use attachment::{Attachment, AttachmentSource, MAX_ATTACHED, media_type};
use command::{Answer, Command};
pub use generate::{Generate, Generated};
pub use inbox::{InboxItem, Input, MAX_INBOX};
pub use info::{NewSession, Outcome, SessionInfo, SessionTime, SessionUpdate, Spent};
pub use input::{Admission, NewPrompt, Synthetic};
pub use listing::{Cursors, MessageQuery, Page, Paging, SessionQuery};
pub use message::{
    Assistant, AssistantPart, Compaction, CompactionReason, MessageBody, SessionMessage, Span, ToolPart, ToolState,
    UserInput,
};
pub(crate) use operations::operations;
pub(crate) use ownership::ReplicaHandler;
pub(crate) use registry::ActorRegistry;
use storage::{Head, Keys, StoredSessions};

use crate::Context;
use hookyard_api::hook::Hooks;
use hookyard_api::hook::events::{ModelRef, placeholder};
use hookyard_api::permission::{Rule, SessionRules};
pub use hookyard_api::storage::Order;
use hookyard_api::storage::Store;
use hookyard_kernel::operation::Located;
use hookyard_kernel::{Error, ErrorKind, id};

/// The sessions and their hooks, from [`Context::session`].
///
/// A change is stored when its method returns, and is made even if the caller stops waiting after the hooks have passed
/// it. A hook or a tool may call any method, on its own session too.
#[derive(Clone, Copy)]
pub struct Sessions<'a> {
    ctx: &'a Context,
    hooks: Hooks<'a>,
}

impl Context {
    /// The sessions, and where [`SessionContext`](hookyard_api::hook::SessionContext) and the other session hooks are
    /// registered.
    pub fn session(&self) -> Sessions<'_> {
        Sessions { ctx: self, hooks: self.hooks() }
    }
}

impl<'a> Deref for Sessions<'a> {
    type Target = Hooks<'a>;

    fn deref(&self) -> &Hooks<'a> {
        &self.hooks
    }
}

impl Sessions<'_> {
    /// Makes a session. Its agent and model are not looked up until a step needs them.
    pub async fn create(self, new: NewSession) -> Result<Arc<SessionInfo>, Error> {
        let NewSession { id, parent_id, title, agent, model, metadata, mut permissions, location } = new;
        let id = id.unwrap_or_else(|| id::ascending("ses"));
        let here = self.ctx.location();
        let now = id::now();
        storage::check_id("ses", &id).map_err(|error| error.within("id"))?;
        storage::check_metadata(&metadata)?;
        if location.is_some_and(|there| there.directory.canonicalize().ok().as_ref() != Some(&here.directory)) {
            return Err(ErrorKind::Invalid.because(format!("location: only {} is served", here.directory.display())));
        }
        if let Some(parent) = &parent_id {
            permissions = permissions.or(self.get(parent).await?.permissions.clone());
        }
        let info = SessionInfo {
            id: id.clone(),
            parent_id,
            project_id: here.project.id.clone(),
            agent,
            model,
            spent: Spent::default(),
            outcome: None,
            time: SessionTime { created: now, updated: now, ..SessionTime::default() },
            title,
            metadata,
            permissions,
            location: Located { directory: here.directory.clone() },
        };
        Ok(self.send(&id, Command::Create(info.into())).await?.info)
    }

    /// One session.
    pub async fn get(self, id: &str) -> Result<Arc<SessionInfo>, Error> {
        Ok(self.send(id, Command::Get).await?.info)
    }

    /// Changes a session's title, metadata or rules, or archives it.
    pub async fn update(self, id: &str, update: SessionUpdate) -> Result<(), Error> {
        storage::check_metadata(&update.metadata)?;
        self.send(id, Command::Update(update)).await.map(drop)
    }

    /// Chooses the agent, from the next step on.
    pub async fn switch_agent(self, id: &str, agent: &str) -> Result<(), Error> {
        self.send(id, Command::SwitchAgent(agent.into())).await.map(drop)
    }

    /// Chooses the model, from the next step on.
    pub async fn switch_model(self, id: &str, model: ModelRef) -> Result<(), Error> {
        self.send(id, Command::SwitchModel(model)).await.map(drop)
    }

    /// Interrupts and deletes a session and its descendants.
    pub async fn remove(self, id: &str) -> Result<(), Error> {
        let mut family = IndexSet::from([self.get(id).await?.id.clone()]);
        let mut at = 0;
        while let Some(parent) = family.get_index(at) {
            let children = StoredSessions(self.ctx.store()).children(parent).await?;
            family.extend(children.into_iter().map(|child| child.id));
            at += 1;
        }
        // Children go first, so that a failure leaves none without its parent.
        for id in family.iter().rev() {
            none_if_missing(self.send(id, Command::Remove).await)?;
        }
        Ok(())
    }

    /// The messages from the last compaction on, oldest first. An answer is there once it has streamed in whole.
    pub async fn context(self, id: &str) -> Result<Vec<SessionMessage>, Error> {
        history::context(self.ctx, id).await
    }

    /// The input that has not reached the model, oldest first.
    pub async fn inbox(self, id: &str) -> Result<Vec<InboxItem>, Error> {
        Ok(self.send(id, Command::Inbox).await?.items)
    }

    /// Tells the execution under way to stop, and says whether there was one. [`Sessions::wait`] waits until it has.
    ///
    /// What is in the inbox runs next if `resume` is set, and otherwise waits for the next prompt.
    pub async fn interrupt(self, id: &str, resume: bool) -> Result<bool, Error> {
        Ok(self.send(id, Command::Interrupt { resume }).await?.info.time.busy.is_some())
    }

    /// Waits until a session is idle, however its execution ends.
    ///
    /// The session's own hooks and tools are refused, since it cannot be idle before they return.
    pub async fn wait(self, id: &str) -> Result<Arc<SessionInfo>, Error> {
        if turn::is_within(id) {
            return Err(ErrorKind::Invalid.because("a hook or tool cannot wait for its own session to be idle"));
        }
        Ok(self.send(id, Command::Wait).await?.info)
    }

    /// How many sessions are in memory. An idle one leaves after a minute, or at once if there are many.
    pub fn resident(self) -> usize {
        self.ctx.state.sessions.resident()
    }

    fn send(self, id: &str, command: Command) -> impl Future<Output = Result<Answer, Error>> + use<> {
        registry::send(self.ctx, id, command)
    }
}

/// Reads a session's own permission rules. A change to them is stored before it is answered, so the store has the
/// latest.
pub(crate) struct StoredRules(pub Store);

impl SessionRules for StoredRules {
    fn of<'a>(&'a self, id: &'a str) -> BoxFuture<'a, Result<Vec<Rule>, Error>> {
        async move {
            if id == placeholder::session() || storage::check_id("ses", id).is_err() {
                return Ok(Vec::new());
            }
            let head = StoredSessions(&self.0).get::<Head>(&Keys(id).head()).await?;
            Ok(head.and_then(|head| head.info.permissions.clone()).unwrap_or_default())
        }
        .boxed()
    }
}

/// Publishes an event about a session. `data` is called only if somebody listens.
fn publish(ctx: &Context, id: &str, event: &str, data: impl FnOnce() -> Value) {
    ctx.event().publish(event, || {
        let Value::Object(data) = data() else { unreachable!("the data of an event is an object") };
        let mut fields = hookyard_kernel::Object::new();
        fields.insert("sessionID".into(), id.into());
        // Optional fields are left out rather than written as null.
        fields.extend(data.into_iter().filter(|(_, value)| !value.is_null()));
        Value::Object(fields)
    });
}

fn unknown(id: &str) -> Error {
    ErrorKind::NotFound.because(format!("there is no session \"{id:.128}\"")).lacking("session", id)
}

/// Turns `NotFound` into `None`, for a session that somebody else may have just removed.
fn none_if_missing<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
