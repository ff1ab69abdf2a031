//! A session's terminals: programs on real pseudo-terminals, whose screens plugins can read.

mod info;
mod pty;

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub use info::{Cursor, NewTerminal, Output, Reading, Screen, Size, Status, TerminalInfo};
use pty::Terminal;

use crate::Context;
use crate::Operation;
use hookyard_kernel::operation::Wrap;
use hookyard_kernel::{Error, ErrorKind};

/// The most terminals that one session has.
pub const MAX_TERMINALS: usize = 16;

/// Every terminal, oldest first.
#[derive(Default)]
pub(crate) struct OpenTerminals(Mutex<IndexMap<String, Arc<Terminal>>>);

/// The terminals, from [`Context::terminal`]. A hook may call any method.
#[derive(Clone, Copy)]
pub struct Terminals<'a>(&'a Context);

impl Context {
    /// The terminals of all sessions.
    pub fn terminal(&self) -> Terminals<'_> {
        Terminals(self)
    }
}

impl Terminals<'_> {
    /// Starts a program on a new terminal. It and its children end when the terminal, the session or the host does.
    pub async fn create(self, new: NewTerminal) -> Result<TerminalInfo, Error> {
        let ctx = self.0.clone();
        let session = new.session_id.clone();
        let deletions = ctx.event().subscribe_to(["session.deleted"]);
        ctx.session().get(&session).await?;
        let mut all = self.0.state.terminals.0.lock();
        if all.values().filter(|terminal| terminal.session_id == session).count() >= MAX_TERMINALS {
            return Err(ErrorKind::TooLarge.because(format!("a session has at most {MAX_TERMINALS} terminals")));
        }
        let (terminal, running) = Terminal::start(new, &ctx.location().directory)?;
        let info = terminal.info();
        all.insert(info.id.clone(), terminal.clone());
        drop(all);
        ctx.event().publish("persistent-pty.added", || json!({ "sessionID": session, "terminal": info }));
        let id = info.id.clone();
        self.0.tokio().spawn(async move {
            // This never ends, because a terminal stays readable after its program has exited.
            let run_program = async {
                running.await;
                ctx.event()
                    .publish("persistent-pty.updated", || json!({ "sessionID": session, "terminal": terminal.info() }));
                std::future::pending().await
            };
            tokio::select! {
                () = run_program => {}
                () = terminal.removed.cancelled() => {}
                () = ctx.closing() => {}
                () = async { while deletions.next().await.data["sessionID"] != *session {} } => {}
            }
            ctx.state.terminals.0.lock().shift_remove(&id);
            ctx.event().publish("persistent-pty.removed", || json!({ "sessionID": session, "ptyID": id }));
        });
        Ok(info)
    }

    /// A session's terminals, oldest first. One whose program has ended stays until it is removed.
    pub async fn list(self, session: &str) -> Result<Vec<TerminalInfo>, Error> {
        Ok(self.of(session).await?.iter().map(|terminal| terminal.info()).collect())
    }

    /// The screen of a session's newest terminal, or else its last `lines` lines, with those that have scrolled off.
    pub async fn read(self, session: &str, lines: Option<usize>) -> Result<Option<Reading>, Error> {
        Ok(self.of(session).await?.last().map(|terminal| terminal.read(lines)))
    }

    /// One terminal.
    pub fn get(self, id: &str) -> Result<TerminalInfo, Error> {
        Ok(self.find(id)?.info())
    }

    /// Types on a terminal.
    pub fn write(self, id: &str, text: String) -> Result<(), Error> {
        self.find(id)?.write(text)
    }

    /// Ends a terminal and its processes.
    pub fn remove(self, id: &str) -> Result<(), Error> {
        self.find(id)?.removed.cancel();
        self.0.state.terminals.0.lock().shift_remove(id);
        Ok(())
    }

    fn find(self, id: &str) -> Result<Arc<Terminal>, Error> {
        let found = self.0.state.terminals.0.lock().get(id).cloned();
        found.ok_or_else(|| hookyard_kernel::error::unknown("terminal", id, std::iter::empty()))
    }

    async fn of(self, session: &str) -> Result<Vec<Arc<Terminal>>, Error> {
        self.0.session().get(session).await?;
        let open = &self.0.state.terminals;
        Ok(open.0.lock().values().filter(|terminal| terminal.session_id == session).cloned().collect())
    }
}

#[derive(Deserialize, JsonSchema)]
struct OfSession {
    #[serde(rename = "sessionID")]
    id: String,
    lines: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    #[serde(rename = "ptyID")]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Typing {
    #[serde(rename = "ptyID")]
    id: String,
    text: String,
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::routed(
            "experimental.terminal.create",
            "POST /api/experimental/session/{sessionID}/terminal",
            Wrap::Data,
            async |ctx, new: NewTerminal| ctx.terminal().create(new).await,
        ),
        Operation::routed(
            "experimental.terminal.list",
            "GET /api/experimental/session/{sessionID}/terminal",
            Wrap::Data,
            async |ctx, session: OfSession| ctx.terminal().list(&session.id).await,
        ),
        Operation::routed(
            "experimental.terminal.read",
            "GET /api/experimental/session/{sessionID}/terminal/read",
            Wrap::Data,
            async |ctx, session: OfSession| ctx.terminal().read(&session.id, session.lines).await,
        ),
        Operation::routed(
            "experimental.terminal.get",
            "GET /api/experimental/persistent-pty/{ptyID}",
            Wrap::Data,
            async |ctx, which: Which| ctx.terminal().get(&which.id),
        ),
        Operation::routed(
            "experimental.terminal.write",
            "POST /api/experimental/persistent-pty/{ptyID}/input",
            Wrap::Data,
            async |ctx, typing: Typing| ctx.terminal().write(&typing.id, typing.text),
        ),
        Operation::routed(
            "experimental.terminal.remove",
            "DELETE /api/experimental/persistent-pty/{ptyID}",
            Wrap::Data,
            async |ctx, which: Which| ctx.terminal().remove(&which.id),
        ),
    ]
}
