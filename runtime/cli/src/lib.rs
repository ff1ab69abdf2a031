//! The `hookyard` command. Each subcommand has a file, with its arguments and a `run`.

mod bench;
mod check;
mod client;
mod exit;
mod fire;
mod install;
mod new;
#[cfg(feature = "otlp")]
mod otlp;
mod run;
mod serve;
mod server_files;
mod status;
mod stderr;
mod storage;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser, Subcommand};
use hookyard::plugin::Spec;
use hookyard::{Builder, Runtime};

use exit::{Exit, Outcome};

/// A plugin runtime for AI agent servers, with OpenCode's plugin API.
#[derive(Parser)]
#[command(name = "hookyard", version, after_help = exit::HELP)]
struct Arguments {
    /// The project's directory
    #[arg(long, global = true, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    logs: terminal::Logs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Fire(fire::Fire),
    Check(check::Check),
    New(new::New),
    Run(run::Run),
    Bench(bench::Bench),
    Status(status::Status),
    Plugin(status::Plugin),
    Install(install::Install),
    Storage(storage::Storage),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

type Customise = dyn Fn(Builder) -> Builder + Send + Sync;

/// What this binary adds to each runtime, such as Rust plugins.
static CUSTOMISE: OnceLock<Box<Customise>> = OnceLock::new();

/// Like [`main`], with these Rust plugins before the project's.
pub fn main_with(plugins: impl IntoIterator<Item = Spec>) -> ExitCode {
    let plugins: Vec<_> = plugins.into_iter().collect();
    main_with_builder(move |builder| plugins.iter().cloned().fold(builder, Builder::spec))
}

/// Like [`main`], with whatever `customise` adds to the runtime: plugins, and hooks and domains of your own.
pub fn main_with_builder(customise: impl Fn(Builder) -> Builder + Send + Sync + 'static) -> ExitCode {
    CUSTOMISE.get_or_init(|| Box::new(customise));
    main()
}

/// Runs the command that the process's arguments name.
#[tokio::main]
pub async fn main() -> ExitCode {
    let Arguments { dir, logs, command } = Arguments::parse();
    logs.install(matches!(command, Command::Check(_)));
    // A panic in the command skips the flush below.
    let _flush_on_panic = scopeguard::guard((), |()| stderr::flush());
    let outcome: Outcome = match command {
        Command::Serve(command) => command.run(&dir).await,
        Command::Fire(command) => command.run(&dir).await,
        Command::Check(command) => command.run(&dir).await,
        Command::New(command) => command.run(&dir),
        Command::Run(command) => command.run(&dir).await,
        Command::Bench(command) => command.run(&dir).await,
        Command::Status(command) => command.run(&dir).await,
        Command::Plugin(command) => command.run(&dir).await,
        Command::Install(command) => command.run(&dir).await,
        Command::Storage(command) => command.run(&dir).await,
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Arguments::command(), "hookyard", &mut std::io::stdout());
            Ok(Exit::Done)
        }
    };
    let exit = outcome.unwrap_or_else(|error| {
        stderr::print_line(format_args!("error: {error:#}"));
        Exit::of(&error)
    });
    #[cfg(feature = "otlp")]
    otlp::flush();
    stderr::flush();
    // Dropping the tokio runtime would wait for a thread that a plugin blocks.
    std::process::exit(exit as i32)
}

/// The runtime of the project in `dir`, with installs shown on the terminal.
fn project(dir: &Path) -> Builder {
    let builder = match CUSTOMISE.get() {
        Some(customise) => customise(Runtime::builder()),
        None => Runtime::builder(),
    };
    builder.project(dir).progress(terminal::progress())
}

/// Like [`project`], with the store in the folder that `--data` names, if it names one.
fn project_with_data(dir: &Path, data: Option<PathBuf>) -> Builder {
    match data {
        Some(folder) => project(dir).data(folder),
        None => project(dir),
    }
}
