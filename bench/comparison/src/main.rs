//! The program behind `bench/compare`: it measures both sides of each comparison, and prints ratios beside targets.
//!
//! To add a comparison, write a module in [`comparisons`] and give it a line in the list there.

mod allocator;
mod comparisons;
mod measure;
mod rig;
mod row;
mod sweep;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use rig::Rig;

/// Measures hookyard against OpenCode and against bare baselines. Exits with 1 if a target is missed.
#[derive(Parser)]
#[command(name = "bench/compare")]
struct Arguments {
    /// The comparisons to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(comparisons::NAMES))]
    names: Vec<String>,
    /// Instead, time every feature through every interface, at its usual size and at ten times that
    #[arg(long, conflicts_with = "names")]
    sweep: bool,
    /// Print the table as Markdown
    #[arg(long)]
    markdown: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    let rig = Rig::set_up().await?;
    if arguments.sweep {
        println!("{}", row::table(&sweep::HEADINGS, sweep::run(&rig).await?, arguments.markdown));
        return Ok(ExitCode::SUCCESS);
    }
    let mut rows = Vec::new();
    let mut all_ran = true;
    for name in comparisons::NAMES {
        let is_chosen = arguments.names.is_empty() || arguments.names.iter().any(|chosen| chosen == name);
        if !is_chosen {
            continue;
        }
        let began = Instant::now();
        match comparisons::run(name, &rig).await {
            Ok(measured) => {
                eprintln!("{name}: measured in {:.0?}", began.elapsed());
                rows.extend(measured);
            }
            Err(error) => {
                eprintln!("{name}: FAILED: {error:#}");
                all_ran = false;
            }
        }
    }
    let table = row::table(&row::HEADINGS, rows.iter().map(row::Row::cells), arguments.markdown);
    println!("{table}\n\n{}", rig::describe()?);
    let all_met = !rows.iter().any(row::Row::misses);
    Ok(if all_ran && all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
