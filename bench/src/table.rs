//! The report as text, and the wording that the page shares with it.

use std::fmt;

use comfy_table::{CellAlignment, ContentArrangement, presets};
use indexmap::IndexMap;

use crate::report::{Report, Run, Stage, Worker};

/// A table's headings and rows. The first column names the row, and the others are figures.
pub(crate) struct Table {
    pub headings: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

/// Microseconds, in the unit that suits them.
pub(crate) fn time(micros: f64) -> String {
    let units = [(1e6, "s"), (1e3, "ms"), (1.0, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| micros >= *size).unwrap_or((1e-3, "ns"));
    let decimals =
        if micros < 1.0 { 0 } else { usize::from(micros < 100.0 * size) + usize::from(micros < 10.0 * size) };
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
        summary.extend((!figures.outcomes.is_empty()).then(|| format!(", {}", outcomes(&figures.outcomes))));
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
        let search = self.search.as_ref().map(|search| {
            let target = time(search.target_p99_us);
            match (search.highest_rate, search.generator_bound) {
                (Some(rate), false) => format!("The highest rate that holds a p99 of {target} is {rate}/s."),
                (Some(rate), true) => {
                    format!("It holds a p99 of {target} at {rate}/s; the generator could go no faster.")
                }
                (None, _) => match search.trial_rate {
                    Some(rate) => format!("A p99 of {target} held briefly at {rate}/s, but for no whole run."),
                    None => format!("No rate was found that holds a p99 of {target}."),
                },
            }
        });
        let kill = self.kill.as_ref().map(|kill| {
            let recovery =
                kill.recovery_ms.map_or("did not recover".into(), |ms| format!("was back in {}", time(ms * 1e3)));
            format!(
                "{} was killed and {recovery}: {} calls delayed, {} failed.",
                kill.plugin, kill.delayed, kill.failed
            )
        });
        let restarts = (self.restarts.len() > usize::from(kill.is_some()))
            .then(|| format!("Plugins were restarted {} times during the run.", self.restarts.len()));
        let failure = self.figures.first_failure.as_ref().map(|cause| format!("The first failure: {cause}"));
        let unsent = (self.unsent > 0).then(|| {
            format!(
                "{}/s could not be kept up: {} calls were never sent, and are not in the figures.",
                self.rate, self.unsent
            )
        });
        let lag = self.generator.fell_behind.then(|| {
            let lag = time(self.generator.lag_us.p99);
            format!("The generator itself fell behind, by {lag} at p99. Lower the rate, or use a quieter machine.")
        });
        let empty = (self.figures.stages.is_empty() && self.figures.failed == 0)
            .then(|| "No stage ran for these events.".into());
        [search, kill, restarts, failure, unsent, lag, empty].into_iter().flatten().collect()
    }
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

/// Keeps a plugin's name or message from steering the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
        table.set_header(self.headings).add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        writeln!(out, "{}", table.trim_fmt())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.runs {
            write!(out, "{}\n{}\n{}", printable(&run.title()), run.summary(), run.table())?;
            run.notes().iter().try_for_each(|note| writeln!(out, "{}", printable(note)))?;
            writeln!(out)?;
        }
        self.worker_table().iter().try_for_each(|table| write!(out, "{table}"))?;
        self.missed.iter().try_for_each(|miss| writeln!(out, "MISSED {}", printable(miss)))
    }
}
