//! One program on a pseudo-terminal, and the screen that its output draws.

use std::io;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hookyard_api::hook::events::ShellCommand;
use hookyard_api::unix::{foreground, session_sweeper};
use hookyard_kernel::{Error, ErrorKind, id};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Cursor, NewTerminal, Output, Reading, Screen, Size, Status, TerminalInfo};

/// How many lines that have scrolled off are kept.
const SCROLLBACK: usize = 2000;

const SIDE_LENGTHS: std::ops::RangeInclusive<u16> = 2..=500;

/// How many pieces of input may wait for the program to read them.
const MAX_PENDING_INPUTS: usize = 64;

pub(super) struct Terminal {
    pub session_id: String,
    pub removed: CancellationToken,
    state: Mutex<(TerminalInfo, vt100::Parser)>,
    input: mpsc::Sender<String>,
}

impl Terminal {
    /// The future runs until the program has ended. When it ends or is dropped, so do all the terminal's processes.
    pub fn start(new: NewTerminal, directory: &Path) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), Error> {
        let NewTerminal { session_id, command, args, cwd, title, env, size } = new;
        let size @ Size { cols, rows } = size.unwrap_or(Size { cols: 80, rows: 24 });
        let side = |length| if SIDE_LENGTHS.contains(&length) { NonZeroU16::new(length) } else { None };
        let (Some(height), Some(width)) = (side(rows), side(cols)) else {
            return Err(ErrorKind::Invalid.because(format!(
                "size: each side must be {} to {}",
                SIDE_LENGTHS.start(),
                SIDE_LENGTHS.end()
            )));
        };
        let cwd = match cwd {
            Some(cwd) => directory.join(cwd),
            None => directory.into(),
        };
        let defaults = ShellCommand::inheriting("", cwd);
        let command = command.unwrap_or(defaults.shell);
        let cwd = defaults.cwd;
        let failed = |error: &dyn std::error::Error| {
            ErrorKind::Invalid.because(format!("cannot start {command} in {}: {error}", cwd.display()))
        };
        let (mut pty, pts) = pty_process::open().map_err(|error| failed(&error))?;
        pty.resize(pty_process::Size::new(rows, cols)).map_err(|error| failed(&error))?;
        let inherited = defaults.env.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let program = pty_process::Command::new(&command).args(&args).current_dir(&cwd).kill_on_drop(true);
        let program = program.env_clear().envs(inherited).env("TERM", "xterm-256color").envs(env);
        let mut child = program.spawn(pts).map_err(|error| failed(&error))?;
        let pid = child.id().ok_or_else(|| failed(&io::Error::from(io::ErrorKind::NotFound)))?;
        let sweeper = session_sweeper(pid).map_err(|error| failed(&error))?;

        let info = TerminalInfo {
            id: id::ascending("pty"),
            session_id: session_id.clone(),
            title: title.unwrap_or_else(|| command.clone()),
            command,
            args,
            cwd,
            status: Status::Running,
            pid,
            exit_code: None,
            foreground_process: None,
            size,
            output: Output::default(),
        };
        let (input, mut typed) = mpsc::channel::<String>(MAX_PENDING_INPUTS);
        let state = Mutex::new((info, vt100::Parser::new(height, width, SCROLLBACK)));
        let terminal = Arc::new(Self { session_id, removed: CancellationToken::new(), state, input });
        let this = terminal.clone();
        let running = async move {
            let (mut output, mut keys) = pty.split();
            let type_in = async {
                while let Some(text) = typed.recv().await {
                    if keys.write_all(text.as_bytes()).await.is_err() {
                        break;
                    }
                }
            };
            let status = tokio::select! {
                status = child.wait() => status,
                _ = futures::future::join(this.draw(&mut output), type_in) => child.wait().await,
            };
            drop(sweeper);
            // The program's last output may still be in the terminal's buffer.
            tokio::time::timeout(Duration::from_millis(200), this.draw(&mut output)).await.ok();
            let info = &mut this.state.lock().0;
            info.status = Status::Exited;
            info.exit_code = status.ok().and_then(|status| status.code());
        };
        Ok((terminal, running))
    }

    async fn draw(&self, output: &mut pty_process::ReadPty<'_>) {
        let mut buffer = vec![0; 8192];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            self.show(&buffer[..length]);
            // A program that never pauses must not keep the thread.
            tokio::task::yield_now().await;
        }
    }

    fn show(&self, bytes: &[u8]) {
        let (info, parser) = &mut *self.state.lock();
        info.output.tail += bytes.len() as u64;
        parser.process(bytes);
    }

    pub fn write(&self, text: String) -> Result<(), Error> {
        self.input.try_send(text).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => {
                ErrorKind::Overloaded.because("the terminal is not reading its input")
            }
            mpsc::error::TrySendError::Closed(_) => ErrorKind::Invalid.because("the terminal's program has ended"),
        })
    }

    pub fn info(&self) -> TerminalInfo {
        let mut info = self.state.lock().0.clone();
        if info.status == Status::Running {
            info.foreground_process = foreground(info.pid);
        }
        info
    }

    pub fn read(&self, lines: Option<usize>) -> Reading {
        let TerminalInfo { id, title, cwd, foreground_process, size, .. } = self.info();
        let parser = &mut self.state.lock().1;
        let screen = parser.screen_mut();
        let mut rows = Vec::new();
        // The view is scrolled back as far as is wanted, and then brought down a row at a time.
        screen.set_scrollback(lines.unwrap_or(0));
        for back in (0..screen.scrollback()).rev() {
            if let Some(top_row) = screen.rows(0, size.cols).next() {
                rows.push(top_row);
            }
            screen.set_scrollback(back);
        }
        rows.extend(screen.rows(0, size.cols));
        while rows.pop_if(|row| row.trim().is_empty()).is_some() {}
        let text = rows[lines.map_or(0, |lines| rows.len().saturating_sub(lines))..].join("\n");
        let (y, x) = screen.cursor_position();
        Reading { pty_id: id, title, cwd, foreground_process, screen: Screen { text, size, cursor: Cursor { x, y } } }
    }
}
