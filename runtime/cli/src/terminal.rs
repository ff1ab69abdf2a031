//! Results on stdout; logs and progress on stderr.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{IsTerminal, Write};
use std::panic::PanicHookInfo;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use hookyard::install::{Progress, Step};
use indicatif::{MultiProgress, ProgressBar};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::prelude::*;

use crate::stderr;

/// Every progress bar goes through this, so that log lines can be printed around them.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(clap::Args)]
pub struct Logs {
    /// Which logs to show, such as `debug` or `warn,hookyard_script=info`
    #[arg(long, global = true, env = "HOOKYARD_LOG", value_name = "FILTER")]
    log: Option<String>,
    /// How to write them
    #[arg(long, global = true, env = "HOOKYARD_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logs {
    /// A command that reports problems itself is `quiet`, so that they do not show twice.
    pub fn install(self, quiet: bool) {
        let usual = if quiet { "off" } else { "warn,hookyard=info" };
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| stderr::Log);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // The watcher traces every write in a watched folder, so a log kept in one would feed on itself.
        let filter = format!("{},notify=off", self.log.as_deref().unwrap_or(usual));
        let lines = lines.with_filter(EnvFilter::new(filter));
        let subscriber = tracing_subscriber::registry().with(lines);
        #[cfg(feature = "otlp")]
        let subscriber = subscriber.with(crate::otlp::layer());
        subscriber.init();
        std::panic::set_hook(Box::new(report_panic));
    }
}

/// Like Rust's own report, which would block on a stderr that nobody reads. A Rust plugin can panic on every call.
fn report_panic(panic: &PanicHookInfo<'_>) {
    let thread = std::thread::current();
    stderr::print_line(format_args!("thread '{}' {panic}", thread.name().unwrap_or("<unnamed>")));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        stderr::print_line(backtrace);
    }
}

/// A spinner for each install, or a line where there is no terminal.
pub fn progress() -> Progress {
    let spinners = Mutex::new(Vec::<ProgressBar>::new());
    Progress::new(move |step| {
        let Ok(mut spinners) = spinners.lock() else { return };
        match step {
            Step::Started(text) if BARS.is_hidden() => stderr::print_line(text),
            Step::Started(text) => {
                let spinner = BARS.add(ProgressBar::new_spinner().with_message(text.to_owned()));
                spinner.enable_steady_tick(Duration::from_millis(100));
                spinners.push(spinner);
            }
            Step::Finished(text) | Step::Failed(text) => {
                spinners
                    .extract_if(.., |spinner| spinner.message() == text)
                    .for_each(|spinner| spinner.finish_and_clear());
            }
        }
    })
}

/// Prints a result. A reader that has gone, as `head` does, is no error.
pub fn print(text: impl std::fmt::Display) {
    // Where both go to one place, what was logged before the result shows before it.
    stderr::flush();
    writeln!(std::io::stdout(), "{text}").ok();
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)?);
    Ok(())
}
