//! Requests that wait for somebody's reply.

use hookyard_kernel::operation::Wrap;
use hookyard_kernel::{Error, ErrorKind, id};
use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{oneshot, watch};

use super::allowances::Allowances;
use super::{Check, Permissions};
use crate::Operation;

/// A question that has not been answered yet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// What a reply names.
    pub id: String,
    /// What is asked.
    #[serde(flatten)]
    pub check: Check,
    /// Why, if a hook said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// An answer to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    /// Allow it this time.
    Once,
    /// Allow it, and do not ask again in this session while the runtime runs.
    Always,
    /// Refuse it.
    Reject,
}

/// Says that somebody will answer requests, for as long as it is kept. With nobody, an "ask" is refused.
pub struct Responder {
    _registration: watch::Receiver<()>,
}

#[derive(Default)]
pub(crate) struct Requests {
    pending: Mutex<IndexMap<String, Pending>>,
    always: Mutex<Allowances>,
    responders: watch::Sender<()>,
}

struct Pending {
    request: Request,
    answer: oneshot::Sender<(Reply, Option<String>)>,
}

impl<'a> Permissions<'a> {
    /// Declares that the caller listens for `permission.asked` and replies.
    pub fn register_responder(self) -> Responder {
        Responder { _registration: self.requests().responders.subscribe() }
    }

    /// The requests that are waiting on this replica, oldest first: those of one session, or all.
    pub fn list(self, session_id: Option<&str>) -> Vec<Request> {
        let is_wanted = |request: &&Request| session_id.is_none_or(|id| request.check.session_id == id);
        self.requests().pending.lock().values().map(|pending| &pending.request).filter(is_wanted).cloned().collect()
    }

    /// One request that is waiting.
    pub fn get(self, id: &str) -> Result<Request, Error> {
        self.requests().pending.lock().get(id).map(|pending| pending.request.clone()).ok_or_else(|| not_waiting(id))
    }

    /// Answers a request. The model is told a rejection's message.
    pub fn reply(self, id: &str, reply: Reply, message: Option<String>) -> Result<(), Error> {
        let requests = self.requests();
        let Pending { request, answer } = requests.pending.lock().shift_remove(id).ok_or_else(|| not_waiting(id))?;
        let Check { session_id, action, .. } = request.check;
        if reply == Reply::Always {
            requests.always.lock().add(&session_id, action);
        }
        self.ctx
            .event()
            .publish("permission.replied", || json!({ "sessionID": session_id, "requestID": id, "reply": reply }));
        drop(answer.send((reply, message)));
        Ok(())
    }

    /// Drops what "always" replies have allowed in a session that is gone.
    pub fn forget(self, session_id: &str) {
        self.requests().always.lock().forget(session_id);
    }

    pub(super) fn is_always_allowed(self, session_id: &str, action: &str, resource: &str) -> bool {
        self.requests().always.lock().covers(session_id, action, resource)
    }

    pub(super) async fn ask(self, check: Check, message: Option<String>) -> Result<(), Error> {
        let requests = self.requests();
        let (answer, answered) = oneshot::channel();
        let nobody = check.refusal("must be asked for, and there is nobody to ask", message.clone());
        if !self.has_responder_anywhere().await {
            return Err(nobody);
        }
        let request = Request { id: id::ascending("per"), check: check.clone(), message };
        requests.pending.lock().insert(request.id.clone(), Pending { request: request.clone(), answer });
        scopeguard::defer!(drop(requests.pending.lock().shift_remove(&request.id)));
        self.ctx.event().publish("permission.asked", || json!(request));
        tokio::select! {
            biased;
            Ok((reply, reason)) = answered => match reply {
                Reply::Once | Reply::Always => Ok(()),
                Reply::Reject => Err(check.refusal("was refused", reason)),
            },
            () = self.until_no_responder_anywhere() => Err(nobody),
            () = self.ctx.closing() => Err(nobody),
        }
    }

    pub(super) fn has_responder(self) -> bool {
        !self.requests().responders.is_closed()
    }

    pub(super) async fn until_no_responder(self) {
        self.requests().responders.closed().await;
    }

    fn requests(self) -> &'a Requests {
        &self.ctx.state.requests
    }
}

fn not_waiting(id: &str) -> Error {
    ErrorKind::NotFound.because(format!("no permission request \"{id}\" is waiting")).lacking("permission request", id)
}

#[derive(Deserialize, JsonSchema)]
struct OfSession {
    #[serde(rename = "sessionID")]
    session_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    #[serde(rename = "requestID")]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    #[serde(rename = "requestID")]
    id: String,
    #[serde(alias = "reply")]
    decision: Reply,
    message: Option<String>,
}

pub(crate) fn operations() -> Vec<Operation> {
    let list =
        async |ctx: crate::Context, of: OfSession| ctx.permission().list_everywhere(of.session_id.as_deref()).await;
    vec![
        Operation::local("permission.assert", async |ctx, check| ctx.permission().assert(check).await),
        Operation::routed("permission.request.list", "GET /api/permission/request", Wrap::Located, list),
        Operation::routed("permission.list", "GET /api/session/{sessionID}/permission", Wrap::Data, list),
        Operation::routed(
            "permission.get",
            "GET /api/session/{sessionID}/permission/{requestID}",
            Wrap::Data,
            async |ctx, which: Which| ctx.permission().get_anywhere(&which.id).await,
        ),
        Operation::routed(
            "permission.reply",
            "POST /api/session/{sessionID}/permission/{requestID}/reply",
            Wrap::Bare,
            async |ctx, answer: Answer| {
                ctx.permission().reply_anywhere(&answer.id, answer.decision, answer.message).await
            },
        ),
    ]
}
