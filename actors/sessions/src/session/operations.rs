//! The session API for scripts and over HTTP.

use hookyard_api::hook::events::{Delivery, ModelRef, Prompt};
use hookyard_kernel::operation::NoInput;
use hookyard_kernel::operation::Wrap::{Bare, Data};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admission, MessageQuery, NewPrompt, NewSession, SessionQuery, SessionUpdate, Synthetic};
use crate::{Context, Operation};

/// Input that is about one session.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Of<T = NoInput> {
    #[serde(rename = "sessionID")]
    session: String,
    #[serde(flatten)]
    input: T,
}

#[derive(Deserialize, JsonSchema)]
struct ToAgent {
    agent: String,
}

#[derive(Deserialize, JsonSchema)]
struct ToModel {
    model: ModelRef,
}

#[derive(Deserialize, JsonSchema)]
struct RunCommand {
    name: String,
    #[serde(default)]
    delivery: Delivery,
    #[serde(flatten)]
    prompt: Prompt,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Aside")]
struct SessionQuestion {
    prompt: String,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    prompt: String,
    model: Option<ModelRef>,
}

#[derive(Serialize, JsonSchema)]
struct GeneratedText {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Interrupt {
    #[serde(default)]
    resume: bool,
}

#[derive(Serialize, JsonSchema)]
struct Interrupted {
    interrupted: bool,
}

pub(crate) fn operations() -> Vec<Operation> {
    let text = async |ctx: Context, ask: Question| {
        Ok(GeneratedText { text: ctx.generate().text(&ask.prompt, ask.model).await?.text })
    };
    vec![
        Operation::routed("session.create", "POST /api/session", Data, async |ctx, new: NewSession| {
            ctx.session().create(new).await
        }),
        Operation::routed("session.list", "GET /api/session", Bare, async |ctx, query: SessionQuery| {
            ctx.session().list(&query).await
        }),
        Operation::routed("session.get", "GET /api/session/{sessionID}", Data, async |ctx, of: Of| {
            ctx.session().get(&of.session).await
        }),
        Operation::routed(
            "session.update",
            "PATCH /api/session/{sessionID}",
            Bare,
            async |ctx, of: Of<SessionUpdate>| ctx.session().update(&of.session, of.input).await,
        ),
        Operation::routed("session.remove", "DELETE /api/session/{sessionID}", Bare, async |ctx, of: Of| {
            ctx.session().remove(&of.session).await
        }),
        Operation::routed(
            "session.switchAgent",
            "POST /api/session/{sessionID}/agent",
            Bare,
            async |ctx, of: Of<ToAgent>| ctx.session().switch_agent(&of.session, &of.input.agent).await,
        ),
        Operation::routed(
            "session.switchModel",
            "POST /api/session/{sessionID}/model",
            Bare,
            async |ctx, of: Of<ToModel>| ctx.session().switch_model(&of.session, of.input.model).await,
        ),
        Operation::routed(
            "session.prompt",
            "POST /api/session/{sessionID}/prompt",
            Data,
            async |ctx, of: Of<NewPrompt>| ctx.session().prompt(&of.session, of.input).await,
        ),
        Operation::routed(
            "session.synthetic",
            "POST /api/session/{sessionID}/synthetic",
            Data,
            async |ctx, of: Of<Synthetic>| ctx.session().synthetic(&of.session, of.input).await,
        ),
        Operation::routed(
            "session.command",
            "POST /api/session/{sessionID}/command",
            Bare,
            async |ctx, of: Of<RunCommand>| {
                ctx.session().command(&of.session, &of.input.name, of.input.prompt, of.input.delivery).await
            },
        ),
        Operation::routed(
            "session.compact",
            "POST /api/session/{sessionID}/compact",
            Data,
            async |ctx, of: Of<Admission>| ctx.session().compact(&of.session, of.input).await,
        ),
        Operation::routed(
            "session.generate",
            "POST /api/session/{sessionID}/generate",
            Data,
            async |ctx, of: Of<SessionQuestion>| {
                Ok(GeneratedText { text: ctx.session().generate(&of.session, &of.input.prompt).await?.text })
            },
        ),
        Operation::routed("session.context", "GET /api/session/{sessionID}/context", Data, async |ctx, of: Of| {
            ctx.session().context(&of.session).await
        }),
        Operation::routed("session.inbox.list", "GET /api/session/{sessionID}/inbox", Data, async |ctx, of: Of| {
            ctx.session().inbox(&of.session).await
        }),
        Operation::routed(
            "session.messages",
            "GET /api/session/{sessionID}/message",
            Bare,
            async |ctx, of: Of<MessageQuery>| ctx.session().messages(&of.session, &of.input).await,
        ),
        Operation::routed(
            "session.interrupt",
            "POST /api/session/{sessionID}/interrupt",
            Bare,
            async |ctx, of: Of<Interrupt>| {
                Ok(Interrupted { interrupted: ctx.session().interrupt(&of.session, of.input.resume).await? })
            },
        ),
        Operation::routed(
            "session.wait",
            "POST /api/experimental/session/{sessionID}/wait",
            Bare,
            async |ctx, of: Of| ctx.session().wait(&of.session).await.map(drop),
        ),
        Operation::routed("experimental.generate.text", "POST /api/experimental/generate/text", Data, text),
        Operation::local("generate.text", text),
    ]
}
