//! The `hookyard` command, built for the tests to run.

#[path = "../../runtime/cli/starter/rust/main.rs"]
mod starter;

/// The starter that `hookyard new` writes is such a command too. It shares this binary, to save building another.
fn main() -> std::process::ExitCode {
    if std::env::var_os("AS_STARTER").is_some() { starter::main() } else { hookyard_cli::main() }
}
