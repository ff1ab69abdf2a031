//! The report as one page, with no script and nothing to fetch. The templates escape every name and message.

mod chart;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::{Latency, Moment, Report, Run};
use crate::table::{Table, time};
use chart::{Axis, Chart};

impl Report {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "hookyard bench" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "hookyard bench" }
                    @for miss in &self.missed { p.missed { "Missed: " (miss) } }
                    @if self.runs.len() > 1 {
                        nav { @for (index, run) in self.runs.iter().enumerate() { a href={ "#run" (index) } { (run.title()) } } }
                    }
                    @for (index, run) in self.runs.iter().enumerate() { section id={ "run" (index) } { (section(run)) } }
                    @if let Some(workers) = self.worker_table() { section { h2 { "Workers" } (table(&workers)) } }
                }
            }
        };
        page.into_string()
    }
}

fn section(run: &Run) -> Markup {
    html! {
        h2 { (run.title()) }
        p { (run.summary()) }
        @for note in run.notes() { p.note { (note) } }
        div.charts { (by_percentile(run)) (latency_over_time(run)) (shares(run)) (rate_over_time(run)) }
        (table(&run.table()))
    }
}

fn table(table: &Table) -> Markup {
    html! {
        div.scroll { table {
            tr { @for heading in table.headings { th { (heading) } } }
            @for row in &table.rows { tr { @for cell in row { td { (cell) } } } }
        } }
    }
}

fn by_percentile(run: &Run) -> Markup {
    // The axis is logarithmic, so that 90%, 99% and 99.9% are equally far apart.
    let points: Vec<_> = run.percentiles.iter().map(|point| (-(1.0 - point.share).log10(), point.latency_us)).collect();
    let label = |nines: f64| format!("{:.*}%", (nines as usize).saturating_sub(2), 100.0 - 100.0 / 10f64.powf(nines));
    let x = Axis::stepped(points.last().map_or(1.0, |(nines, _)| *nines), 1.0, label);
    let y = Axis::logarithmic(points.iter().map(|(_, latency)| *latency), time);
    Chart { title: "Latency by percentile", x, y, lines: vec![("", points)], marks: &[] }.draw()
}

fn latency_over_time(run: &Run) -> Markup {
    let line = |of: fn(Latency) -> f64| -> Vec<_> {
        run.timeline.iter().filter_map(|moment| Some((moment.seconds, of(moment.latency_us?)))).collect()
    };
    let lines = vec![("p50", line(|latency| latency.p50)), ("p99", line(|latency| latency.p99))];
    let y = Axis::logarithmic(lines.iter().flat_map(|(_, points)| points).map(|(_, latency)| *latency), time);
    Chart { title: "Latency over time", x: seconds(&run.timeline), y, lines, marks: &run.restarts }.draw()
}

fn rate_over_time(run: &Run) -> Markup {
    let points: Vec<_> = run.timeline.iter().map(|moment| (moment.seconds, moment.per_second)).collect();
    let y = Axis::linear(points.iter().map(|(_, rate)| *rate).fold(run.rate, f64::max) * 1.1, "/s");
    Chart { title: "Calls answered", x: seconds(&run.timeline), y, lines: vec![("", points)], marks: &run.restarts }
        .draw()
}

fn seconds(timeline: &[Moment]) -> Axis {
    // A moment is the middle of its slice, so the first one is half a slice, which is also what follows the last.
    let end = match (timeline.first(), timeline.last()) {
        (Some(first), Some(last)) => last.seconds + first.seconds,
        _ => 1.0,
    };
    Axis::linear(end, " s")
}

fn shares(run: &Run) -> Markup {
    html! {
        figure {
            figcaption { "Each plugin's share" span.key.line0 { "in plugin" } span.key.line1 { "queueing and crossing" } }
            div.shares {
                @for stage in &run.figures.stages {
                    @let whole = (stage.inside_us.mean + stage.crossing_us.mean).max(f64::MIN_POSITIVE);
                    @let width = |part: Latency| format!("width:{:.1}%", stage.share * part.mean / whole * 100.0);
                    span.name title=(stage.plugin) { (stage.plugin) }
                    span.bar { i.line0 style=(width(stage.inside_us)) {} i.line1 style=(width(stage.crossing_us)) {} }
                    span { (format!("{:.0}%", stage.share * 100.0)) }
                }
            }
        }
    }
}
