//! The `hookyard` command, built for the tests to run.

fn main() -> std::process::ExitCode {
    hookyard_cli::main()
}
