//! A line chart as inline SVG. Its colours come from the page's style, so that it follows a dark theme.

use maud::{Markup, html};

use crate::report::Restart;

/// The plot's edges, in a picture of 520 by 220.
const X: (f64, f64) = (68.0, 496.0);
const Y: (f64, f64) = (194.0, 14.0);

pub(super) struct Axis {
    range: (f64, f64),
    scale: fn(f64) -> f64,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero, with a tick at every `step`.
    pub fn stepped(end: f64, step: f64, label: impl Fn(f64) -> String) -> Self {
        let ticks = (0..=(end / step + 1e-6) as u32).map(|n| f64::from(n) * step).map(|at| (at, label(at))).collect();
        Self { range: (0.0, end), scale: std::convert::identity, ticks }
    }

    /// From zero, with a few ticks at round numbers.
    pub fn linear(end: f64, unit: &str) -> Self {
        let power = 10f64.powf((end / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * power * 6.0 >= end).unwrap_or(10.0) * power;
        Self::stepped(end, step, |at| format!("{at:.*}{unit}", (-step.log10().floor()) as usize))
    }

    /// Over the powers of ten that enclose the values.
    pub fn logarithmic(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let powers: Vec<_> = values.map(|value| value.max(1e-3).log10().floor() as i32).collect();
        let (low, high) = (powers.iter().min().map_or(0, |low| *low), powers.iter().max().map_or(1, |high| high + 1));
        let ticks = (low..=high).map(|power| 10f64.powi(power)).map(|at| (at, label(at))).collect();
        Self { range: (10f64.powi(low), 10f64.powi(high)), scale: f64::log10, ticks }
    }

    /// The coordinate of a value, between two edges of the plot and rounded to one decimal.
    fn place(&self, value: f64, (from, to): (f64, f64)) -> f64 {
        let [low, high, value] = [self.range.0, self.range.1, value].map(self.scale);
        let share = ((value - low) / (high - low)).clamp(0.0, 1.0);
        let coordinate = from + (to - from) * share;
        (coordinate * 10.0).round() / 10.0
    }
}

pub(super) struct Chart<'a> {
    pub title: &'a str,
    pub x: Axis,
    pub y: Axis,
    /// Each line's name in the key, if it needs one, and its points.
    pub lines: Vec<(&'a str, Vec<(f64, f64)>)>,
    pub marks: &'a [Restart],
}

impl Chart<'_> {
    pub fn draw(&self) -> Markup {
        let point = |(x, y): &(f64, f64)| format!("{},{} ", self.x.place(*x, X), self.y.place(*y, Y));
        html! {
            figure {
                figcaption {
                    (self.title)
                    @for (index, (name, _)) in self.lines.iter().enumerate().filter(|(_, (name, _))| !name.is_empty()) {
                        span class={ "key line" (index) } { (name) }
                    }
                    @if !self.marks.is_empty() { span.key.restart { "restart" } }
                }
                svg viewBox="0 0 520 220" role="img" aria-label=(self.title) {
                    @for (at, label) in &self.y.ticks {
                        @let y = self.y.place(*at, Y);
                        line.grid x1=(X.0) x2=(X.1) y1=(y) y2=(y) {}
                        text x=(X.0 - 8.0) y=(y + 4.0) text-anchor="end" { (label) }
                    }
                    @for (at, label) in &self.x.ticks {
                        text x=(self.x.place(*at, X)) y=(Y.0 + 18.0) text-anchor="middle" { (label) }
                    }
                    @for mark in self.marks {
                        @let x = self.x.place(mark.seconds, X);
                        line.restart x1=(x) x2=(x) y1=(Y.0) y2=(Y.1) { title { (mark.plugin) } }
                    }
                    @for (index, (_, points)) in self.lines.iter().enumerate() {
                        polyline class={ "line" (index) } points=(points.iter().map(point).collect::<String>()) {}
                    }
                }
            }
        }
    }
}
