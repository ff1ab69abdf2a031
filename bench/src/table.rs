//! The report as text, and the wording that the page shares with it.

use std::fmt;

use comfy_table::{CellAlignment, ContentArrangement, presets};
use indexmap::IndexMap;

use crate::report::{Kill, Report, Run, Search, Stage, Worker};

/// A table's headings and rows. The first column names the row, and the others are figures.
pub(crate) struct Table {
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

/// Microseconds, in the unit that suits them.
pub(crate) fn time(micros: f64) -> String {
    let units = [(1e6, "s"), (1e3, "ms"), (1.0, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| micros >= *size).unwrap_or((1e-3, "ns"));
    let decimals = if micros < 1.0 || micros >= 100.0 * size {
        0
    } else if micros >= 10.0 * size {
        1
    } else {
        2
    };
    format!("{:.decimals$} {unit}", micros / size)
}

fn bytes(count: f64) -> String {
    match count {
        ..1e3 => format!("{count} B"),
        ..1e6 => format!("{:.0} kB", count / 1e3),
        _ => format!("{:.1} MB", count / 1e6),
    }
}

fn outcomes(counts: &IndexMap<String, u64>) -> String {
    counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
}

impl Run {
    /// The load, and what became of the calls.
    pub(crate) fn summary(&self) -> String {
        let (figures, size) = (&self.figures, bytes(self.event_bytes as f64));
        let mut summary =
            format!("{} events of {size} at {:.0}/s: {} passed", figures.sent, figures.per_second, figures.passed);
        if !figures.outcomes.is_empty() {
            summary += &format!(", {}", outcomes(&figures.outcomes));
        }
        summary + "."
    }

    /// The whole chain, and then each plugin.
    pub(crate) fn table(&self) -> Table {
        let times = |of: crate::report::Latency| [of.p50, of.p90, of.p99, of.p999, of.max].map(time);
        let row = |stage: &Stage| {
            let crossing = if stage.crossing_us.max > 0.0 { time(stage.crossing_us.p50) } else { String::new() };
            let share = format!("{:.0}%", stage.share * 100.0);
            let rest = [time(stage.inside_us.p50), crossing, share, outcomes(&stage.outcomes)];
            [stage.plugin.clone()].into_iter().chain(times(stage.latency_us)).chain(rest).collect()
        };
        let chain = ["whole chain".into()].into_iter().chain(times(self.figures.latency_us)).collect();
        Table {
            headings: &["", "p50", "p90", "p99", "p99.9", "max", "in plugin", "crossing", "share", "not passed"],
            rows: [chain].into_iter().chain(self.figures.stages.iter().map(row)).collect(),
        }
    }

    /// What the reader must know besides the figures.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(search) = &self.search {
            notes.push(search_note(search));
        }
        if let Some(kill) = &self.kill {
            notes.push(kill_note(kill));
        }
        let expected_restarts = if self.kill.is_some() { 1 } else { 0 };
        if self.restarts.len() > expected_restarts {
            notes.push(format!("Plugins were restarted {} times during the run.", self.restarts.len()));
        }
        if let Some(cause) = &self.figures.first_failure {
            notes.push(format!("The first failure: {cause}"));
        }
        if self.unsent > 0 {
            notes.push(format!(
                "{}/s could not be kept up: {} calls were never sent, and are not in the figures.",
                self.rate, self.unsent
            ));
        }
        if self.generator.fell_behind {
            let lag = time(self.generator.lag_us.p99);
            notes.push(format!(
                "The generator itself fell behind, by {lag} at p99. Lower the rate, or use a quieter machine."
            ));
        }
        if self.figures.stages.is_empty() && self.figures.failed == 0 {
            notes.push("No stage ran for these events.".into());
        }
        notes
    }
}

fn search_note(search: &Search) -> String {
    let target = time(search.target_p99_us);
    match (search.highest_rate, search.trial_rate) {
        (Some(rate), _) if search.generator_bound => {
            format!("It holds a p99 of {target} at {rate}/s; the generator could go no faster.")
        }
        (Some(rate), _) => format!("The highest rate that holds a p99 of {target} is {rate}/s."),
        (None, Some(rate)) => format!("A p99 of {target} held briefly at {rate}/s, but for no whole run."),
        (None, None) => format!("No rate was found that holds a p99 of {target}."),
    }
}

fn kill_note(kill: &Kill) -> String {
    let recovery = match kill.recovery_ms {
        Some(ms) => format!("was back in {}", time(ms * 1e3)),
        None => "did not recover".into(),
    };
    format!("{} was killed and {recovery}: {} calls delayed, {} failed.", kill.plugin, kill.delayed, kill.failed)
}

impl Report {
    pub(crate) fn worker_table(&self) -> Option<Table> {
        let row = |worker: &Worker| {
            vec![worker.plugins.join(", "), format!("{:.0}%", worker.cpu_percent), bytes(worker.memory_bytes as f64)]
        };
        let table = Table { headings: &["worker of", "CPU", "memory"], rows: self.workers.iter().map(row).collect() };
        (!table.rows.is_empty()).then_some(table)
    }
}

/// Replaces control characters, so that a plugin's name or message cannot send escape sequences to the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
        table.set_header(self.headings).add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        writeln!(out, "{}", table.trim_fmt())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            write!(out, "{}\n{}\n{}", printable(&run.title()), run.summary(), run.table())?;
            for note in run.notes() {
                writeln!(out, "{}", printable(&note))?;
            }
            writeln!(out)?;
        }
        if let Some(table) = self.worker_table() {
            write!(out, "{table}")?;
        }
        for miss in &self.missed {
            writeln!(out, "MISSED {}", printable(miss))?;
        }
        Ok(())
    }
}
