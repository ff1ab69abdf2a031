//! The `hookyard` command, built for the tests to run.

#[path = "../../runtime/cli/src/allocator.rs"]
mod allocator;
#[path = "../../runtime/cli/starter/rust/main.rs"]
mod starter;

/// The starter that `hookyard new` writes and the `deploy` example are such commands too. They share this binary, to
/// save building others.
fn main() -> std::process::ExitCode {
    allocator::keep_returning_memory();
    if std::env::var_os("AS_STARTER").is_some() {
        starter::main()
    } else if std::env::var_os("AS_DEPLOY_EXAMPLE").is_some() {
        hookyard_cli::main_with_builder(hookyard_examples::deploy::register)
    } else {
        hookyard_cli::main()
    }
}
