//! `hookyard new`.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::json;

use crate::exit::{Exit, Outcome};
use crate::terminal::print;

macro_rules! starter {
    ($file:literal) => {
        include_str!(concat!("../starter/", $file))
    };
}

/// Write a starter plugin and a sample event for it
#[derive(clap::Args)]
pub struct New {
    /// The plugin's id, which also names its file or its crate
    #[arg(value_parser = name)]
    name: String,
    /// The API that it is written against
    #[arg(long, value_enum, default_value_t = Flavour::Promise)]
    flavour: Flavour,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Flavour {
    /// A crate that is the hookyard command with the plugin built in
    Rust,
    /// @opencode/plugin/effect
    Effect,
    /// @opencode/plugin
    Promise,
    /// @opencode-ai/plugin, the API of OpenCode 1
    V1,
}

/// What is safe as a file's name, a crate's name and the inside of a string.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let fits = is_plain && text.starts_with(|first: char| first.is_ascii_alphabetic()) && text.len() <= 64;
    fits.then(|| text.into()).ok_or("use up to 64 letters, digits, - and _, starting with a letter")
}

impl New {
    pub fn run(self, dir: &Path) -> Outcome {
        ensure!(dir.is_dir(), "{}: the project must be a directory", dir.display());
        let name = &self.name;
        let named = |code: &str| code.replace("\"starter\"", &format!("\"{name}\""));
        let script = |code| (vec![(format!(".opencode/plugins/{name}.ts"), named(code))], "hookyard".to_owned());
        let (mut files, command) = match self.flavour {
            Flavour::Effect => script(starter!("effect.ts")),
            Flavour::Promise => script(starter!("promise.ts")),
            Flavour::V1 => script(starter!("v1.ts")),
            Flavour::Rust => {
                let (code, cargo) = (format!("{name}/src/main.rs"), format!("{name}/Cargo.toml"));
                let command = format!("cargo run --manifest-path {cargo} --");
                (vec![(code, named(starter!("rust/main.rs"))), (cargo, manifest(name))], command)
            }
        };
        let event = format!(".opencode/events/{name}.json");
        files.push((event.clone(), starter!("event.json").into()));

        for (file, _) in &files {
            ensure!(dir.join(file).symlink_metadata().is_err(), "{file} exists; choose another name");
        }
        for (file, text) in &files {
            create(&dir.join(file), text).with_context(|| format!("cannot write {file}"))?;
            print(format_args!("wrote {file}"));
        }
        print(format_args!("\nTry it:\n  {command} check\n  {command} fire tool.execute.before --event {event}"));
        Ok(Exit::Done)
    }
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

/// It depends on the checkout that this command was built from, so that the two agree, or else on the same version.
fn manifest(name: &str) -> String {
    let cli = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = [cli.with_file_name("host"), cli.into()];
    let [host, cli] = match folders.iter().all(|folder| folder.join("Cargo.toml").is_file()) {
        true => folders.map(|folder| format!("{{ path = {} }}", json!(folder))),
        false => folders.map(|_| format!("\"={}\"", env!("CARGO_PKG_VERSION"))),
    };
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[dependencies]
hookyard = {host}
hookyard-cli = {cli}

[dev-dependencies]
serde_json = "1"
tokio = {{ version = "1", features = ["macros", "rt"] }}

[workspace]
"#
    )
}
