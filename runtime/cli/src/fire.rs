//! `hookyard fire`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hookyard::hook::{Observer, Step};
use hookyard::wire::{MAX_BYTES, Payload, indent, memory_cost};
use serde_json::{Value, json};

use crate::exit::{Exit, Outcome};
use crate::stderr::print_line;
use crate::terminal::{print, print_json};

/// Send one event down a hook chain, and print the result as JSON
#[derive(clap::Args)]
pub struct Fire {
    /// Such as tool.execute.before
    hook: String,
    /// The file with the event; standard input by default
    #[arg(long, value_name = "FILE")]
    event: Option<PathBuf>,
    /// Show each stage's edits and time on stderr
    #[arg(long)]
    trace: bool,
}

impl Fire {
    pub async fn run(self, dir: &Path) -> Outcome {
        let hook = crate::project(dir).hooks().find(&self.hook)?;
        let file = self.event.filter(|file| file.as_os_str() != "-");
        let place = file.as_ref().map_or("standard input".into(), |file| file.display().to_string());
        let mut event = read(file.as_deref()).and_then(|json| Ok(hook.parse(json)?)).context(place)?;

        let runtime = crate::project(dir).throw_away().start().await?;
        if hook.plugins(&runtime).is_empty() {
            tracing::warn!("no plugin has a {} hook", hook.name());
        }
        let outcome = if self.trace {
            let mut tracer = Tracer(event.to_typed_json()?.decode()?);
            event.run_observed(&runtime, &mut tracer).await
        } else {
            event.run(&runtime).await
        };
        let result = async { outcome.and(Ok(&mut event))?.to_whole_json().await }.await;
        runtime.shutdown().await;
        match result {
            Ok(event) => {
                print(indent(&format!(r#"{{"data":{}}}"#, event.text()?)));
                Ok(Exit::Done)
            }
            Err(error) => print_json(&json!({ "error": error })).map(|()| error.kind().into()),
        }
    }
}

/// Reads one byte past the limit at most, which is enough for the event to be refused.
fn read(file: Option<&Path>) -> anyhow::Result<Payload> {
    let source: Box<dyn Read> = match file {
        Some(file) => Box::new(std::fs::File::open(file)?),
        None if std::io::stdin().is_terminal() => bail!("pipe the event in as JSON, or name a file with --event"),
        None => Box::new(std::io::stdin()),
    };
    let mut json = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut json)?;
    if json.trim_ascii().is_empty() {
        bail!("it is empty, and should hold an event as JSON");
    }
    memory_cost(&json)?;
    Ok(Payload::from_outside(json))
}

/// Holds the event as the last stage left it.
struct Tracer(Value);

impl Observer for Tracer {
    fn wants_events(&self) -> bool {
        true
    }

    fn step(&mut self, step: Step<'_>, event: Option<Payload>) {
        let crossing =
            if step.crossing.is_zero() { String::new() } else { format!(", and {:.1?} crossing", step.crossing) };
        print_line(format_args!("{}: {:.1?}{crossing}", step.plugin, step.inside));
        if let Some(error) = step.error {
            print_line(format_args!("  {}: {}", error.kind().name(), error.message()));
            return;
        }
        let after = event.and_then(|event| event.decode().ok()).unwrap_or_default();
        let before = std::mem::replace(&mut self.0, after);
        let edits = json_patch::diff(&before, &self.0).0;
        for path in edits.iter().map(|edit| edit.path().as_str()) {
            let show = |event: &Value| {
                event.pointer(path).map_or("(nothing)".into(), |value| format!("{:.200}", value.to_string()))
            };
            let field = path.trim_start_matches('/').replace('/', ".");
            print_line(format_args!("  {field}: {} -> {}", show(&before), show(&self.0)));
        }
        if edits.is_empty() {
            print_line("  no edits");
        }
    }
}
