//! The `hookyard` command with a hook and a domain of your own, which `src/deploy.rs` declares.
//!
//! ```sh
//! cargo run -p hookyard-examples --example deploy -- --dir plugins/examples/deploy \
//!     fire deploy.before --event plugins/examples/deploy/event.json
//! ```
//!
//! `serve`, `bench` and `check` know them too.

fn main() -> std::process::ExitCode {
    hookyard_cli::main_with_builder(hookyard_examples::deploy::register)
}
