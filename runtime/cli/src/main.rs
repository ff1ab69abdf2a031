//! The `hookyard` command.

mod allocator;

fn main() -> std::process::ExitCode {
    allocator::keep_returning_memory();
    hookyard_cli::main()
}
