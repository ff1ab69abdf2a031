//! One line of the result: two costs, their ratio and its target.

use comfy_table::{Table, presets};

pub const HEADINGS: [&str; 6] = ["Measured", "hookyard", "Against", "Ratio", "Target", ""];

/// What a cost is measured in.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
}

/// What hookyard's cost must be, against the other side's.
#[derive(Clone, Copy)]
pub enum Target {
    /// There is no target. The figure is only reported.
    None,
    /// The other side must cost at least this many times as much.
    Better(f64),
    /// hookyard may cost at most this many times as much.
    Within(f64),
}

/// One comparison of two costs. Less is better.
pub struct Row {
    what: String,
    unit: Unit,
    ours: f64,
    other: (&'static str, f64),
    target: Target,
}

impl Row {
    /// hookyard's cost, and the name and cost of the other side.
    pub fn new(what: impl Into<String>, unit: Unit, ours: f64, other: (&'static str, f64), target: Target) -> Self {
        Self { what: what.into(), unit, ours, other, target }
    }

    /// Whether it has a target, and falls short of it.
    pub fn misses(&self) -> bool {
        match self.target {
            Target::None => false,
            Target::Better(times) => self.ours * times > self.other.1,
            Target::Within(times) => self.ours > self.other.1 * times,
        }
    }

    /// The row as text, with one cell for each of [`HEADINGS`].
    pub fn cells(&self) -> [String; 6] {
        let (name, theirs) = self.other;
        let ratio = match theirs / self.ours {
            _ if theirs == self.ours => "the same".into(),
            ratio if ratio >= 1.0 => format!("{}x better", figure(ratio)),
            ratio => format!("{}x worse", figure(ratio.recip())),
        };
        let verdict = if self.misses() { "MISSED" } else { "met" };
        let (target, verdict) = match self.target {
            Target::None => (String::new(), ""),
            Target::Better(1.0) | Target::Within(1.0) => ("no worse".into(), verdict),
            Target::Better(times) => (format!("{times}x better"), verdict),
            Target::Within(times) => (format!("within {}x", (times * 100.0).round() / 100.0), verdict),
        };
        let theirs = format!("{name}: {}", self.unit.show(theirs));
        [self.what.clone(), self.unit.show(self.ours), theirs, ratio, target, verdict.into()]
    }
}

impl Unit {
    /// A cost with its unit.
    pub fn show(self, cost: f64) -> String {
        let (scale, name) = match self {
            Self::Seconds if cost < 1e-6 => (1e9, "ns"),
            Self::Seconds if cost < 1e-3 => (1e6, "µs"),
            Self::Seconds if cost < 1.0 => (1e3, "ms"),
            Self::Seconds => (1.0, "s"),
            Self::Bytes => (1e-6, "MB"),
            Self::Count => return cost.to_string(),
        };
        format!("{} {name}", figure(cost * scale))
    }
}

/// Writes a number with three significant digits.
fn figure(number: f64) -> String {
    match number {
        ..10.0 => format!("{number:.2}"),
        ..100.0 => format!("{number:.1}"),
        _ => format!("{number:.0}"),
    }
}

/// The rows, for a terminal or as Markdown.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = impl Into<comfy_table::Row>>, markdown: bool) -> Table {
    let mut table = Table::new();
    table.load_style(if markdown { presets::ASCII_MARKDOWN } else { presets::UTF8_FULL_CONDENSED });
    table.set_header(headings).add_rows(rows);
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_is_shown_as_plainly_as_a_win() {
        let row = |ours, target| Row::new("a call", Unit::Seconds, ours, ("echo", 2e-6), target).cells()[1..].join("|");
        assert_eq!(row(1e-7, Target::Better(15.0)), "100 ns|echo: 2.00 µs|20.0x better|15x better|met");
        assert_eq!(row(1e-6, Target::Better(15.0)), "1.00 µs|echo: 2.00 µs|2.00x better|15x better|MISSED");
        assert_eq!(row(4e-6, Target::Within(1.5)), "4.00 µs|echo: 2.00 µs|2.00x worse|within 1.5x|MISSED");
    }
}
