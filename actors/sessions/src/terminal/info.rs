//! Terminals as plugins and clients see them, in OpenCode's shapes.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What to start on a terminal.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewTerminal {
    /// The session.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// The program, if not a shell.
    pub command: Option<String>,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Where it runs, if not in the directory being served.
    pub cwd: Option<PathBuf>,
    /// What to call it, if not by its program.
    pub title: Option<String>,
    /// Variables besides the host's.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// Its size, if not 80 by 24.
    pub size: Option<Size>,
}

/// The size of a screen, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    /// Its width.
    pub cols: u16,
    /// Its height.
    pub rows: u16,
}

/// A terminal.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerminalInfo {
    /// Such as `pty_…`.
    pub id: String,
    /// The session.
    #[serde(rename = "sessionID")]
    pub session_id: String,
    /// What it is called.
    pub title: String,
    /// The program.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Where it started.
    pub cwd: PathBuf,
    /// Whether it still runs.
    pub status: Status,
    /// Its process.
    pub pid: u32,
    /// What it ended with, unless a signal ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The name of the program in the foreground, where the system tells.
    pub foreground_process: Option<String>,
    /// The size of its screen.
    pub size: Size,
    /// How much it has written.
    pub output: Output,
}

/// Whether a terminal's program still runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It does.
    Running,
    /// It has ended.
    Exited,
}

/// A range of the bytes that a program has written.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Output {
    /// Where it starts.
    pub head: u64,
    /// Where it ends.
    pub tail: u64,
}

/// What a terminal shows.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    /// The terminal.
    #[serde(rename = "ptyID")]
    pub pty_id: String,
    /// What it is called.
    pub title: String,
    /// Where its program started.
    pub cwd: PathBuf,
    /// See [`TerminalInfo::foreground_process`].
    pub foreground_process: Option<String>,
    /// Its screen.
    pub screen: Screen,
}

/// A screen.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Screen {
    /// Its rows as plain text, without the blank ones at the end.
    pub text: String,
    /// Its size.
    #[serde(flatten)]
    pub size: Size,
    /// Where its cursor is.
    pub cursor: Cursor,
}

/// A place on a screen, counting from 0 at the top left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Cursor {
    /// The column.
    pub x: u16,
    /// The row.
    pub y: u16,
}
