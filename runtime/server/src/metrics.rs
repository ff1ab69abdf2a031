//! `GET /metrics`. The core counts as it goes; this only reads its counters, when it is scraped.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use hookyard::domain::NamedDomain;
use hookyard::hook::Reading;
use hookyard::plugin::{self, Status};
use hookyard::{ErrorKind, Runtime};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::Registry;

use crate::reply::Refusal;

/// The histograms' buckets end at these powers of two, in nanoseconds: from 128 ns to 69 s. The core's finer buckets end
/// there too, so each of them falls wholly into one of these.
const BUCKET_EXPONENTS: std::ops::RangeInclusive<u32> = 7..=36;

/// These outcomes are reported while they are still zero, so that Prometheus's `rate` sees the first of each.
const PLUGIN_OUTCOMES: [ErrorKind; 4] = [ErrorKind::Rejected, ErrorKind::Errored, ErrorKind::Late, ErrorKind::Crashed];

type Labels<'a> = Vec<(&'static str, &'a str)>;

static DROPPED_LOG_LINES: AtomicU64 = AtomicU64::new(0);

/// Adds one to the metric `hookyard_log_dropped_lines_total`. The writer of the process's log calls this.
pub fn count_dropped_log_line() {
    DROPPED_LOG_LINES.fetch_add(1, Ordering::Relaxed);
}

pub(crate) async fn scrape(State(runtime): State<Runtime>) -> Result<impl IntoResponse, Refusal> {
    let (mut registry, mut body) = (Registry::with_prefix("hookyard"), String::new());
    registry.register_collector(Box::new(Metrics(runtime)));
    text::encode(&mut body, &registry).map_err(|error| ErrorKind::Errored.because(error))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body))
}

#[derive(Debug)]
struct Metrics(Runtime);

impl Collector for Metrics {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (runtime, out) = (&self.0, &mut out);
        let chains: Vec<_> =
            runtime.hooks().table().all().map(|hook| (vec![("hook", hook.name())], hook.reading(runtime))).collect();
        calls(out, "hook", "a chain", &chains)?;
        let waiting = runtime
            .hooks()
            .table()
            .all()
            .map(|hook| (vec![("hook", hook.name())], ConstGauge::new(hook.waiting(runtime) as i64)));
        family(out, "hook_waiting_calls", "Calls waiting for a required plugin to come back.", waiting)?;

        let readings = runtime.plugin().readings();
        let stages =
            readings.iter().map(|(plugin, hook, reading)| (vec![("hook", *hook), ("plugin", plugin)], reading.clone()));
        calls(out, "stage", "a plugin's stage", &stages.collect::<Vec<_>>())?;

        let replays = NamedDomain::all(runtime)
            .map(|domain| (vec![("domain", domain.name())], ConstCounter::new(domain.replays())));
        family(out, "domain_replays", "Replays of a domain's transforms.", replays)?;

        let help = "Log lines that were dropped because the log was not read fast enough.";
        let dropped = ConstCounter::new(DROPPED_LOG_LINES.load(Ordering::Relaxed));
        dropped.encode(out.encode_descriptor("log_dropped_lines", help, None, MetricType::Counter)?)?;

        plugins(out, &runtime.plugin().list())
    }
}

fn calls(out: &mut DescriptorEncoder, name: &str, what: &str, readings: &[(Labels, Reading)]) -> fmt::Result {
    let counts = readings.iter().map(|(labels, reading)| (labels.clone(), ConstCounter::new(reading.calls)));
    family(out, &format!("{name}_calls"), &format!("Calls of {what}, whatever came of them."), counts)?;

    let mut outcomes = Vec::new();
    for (labels, reading) in readings {
        for kind in ErrorKind::ALL {
            let count = match reading.outcomes.iter().find(|(counted, _)| *counted == kind) {
                Some((_, count)) => *count,
                None if PLUGIN_OUTCOMES.contains(&kind) => 0,
                None => continue,
            };
            let mut labels = labels.clone();
            labels.push(("outcome", kind.name()));
            outcomes.push((labels, ConstCounter::new(count)));
        }
    }
    family(out, &format!("{name}_outcomes"), &format!("Calls of {what} that did not pass, by outcome."), outcomes)?;

    let (name, help) = (format!("{name}_duration_seconds"), format!("How long a sample of the calls of {what} took."));
    let mut histograms = out.encode_descriptor(&name, &help, None, MetricType::Histogram)?;
    for (labels, reading) in readings.iter().filter(|(_, reading)| reading.calls > 0) {
        let limits = BUCKET_EXPONENTS.map(|exponent| (1u64 << exponent) as f64 / 1e9).chain([f64::INFINITY]);
        let mut buckets: Vec<_> = limits.map(|limit| (limit, 0)).collect();
        for (limit, count) in &reading.timings {
            let bucket = buckets.partition_point(|(end, _)| *end < limit.as_nanos() as f64 / 1e9);
            buckets[bucket].1 += count;
        }
        let count = buckets.iter().map(|(_, count)| count).sum();
        histograms.encode_family(labels)?.encode_histogram::<NoLabelSet>(
            reading.timed.as_secs_f64(),
            count,
            &buckets,
            None,
        )?;
    }
    Ok(())
}

fn plugins(out: &mut DescriptorEncoder, plugins: &[Status]) -> fmt::Result {
    fn each<M>(plugins: &[Status], read: impl Fn(&Status) -> Option<M>) -> impl Iterator<Item = (Labels<'_>, M)> {
        plugins.iter().filter_map(move |plugin| Some((vec![("plugin", plugin.id.as_str())], read(plugin)?)))
    }
    let up = each(plugins, |plugin| Some(ConstGauge::new(i64::from(plugin.state == plugin::State::Active))));
    family(out, "plugin_up", "Whether a plugin is in force.", up)?;
    let restarts = each(plugins, |plugin| Some(ConstCounter::new(plugin.restarts)));
    family(out, "plugin_restarts", "Restarts of a plugin after a crash.", restarts)?;
    let memory = each(plugins, |plugin| Some(ConstGauge::new(plugin.inspection.memory_bytes? as i64)));
    family(out, "worker_memory_bytes", "The resident memory of a plugin's worker.", memory)?;
    let cpu = each(plugins, |plugin| Some(ConstCounter::new(plugin.inspection.cpu_ms? as f64 / 1e3)));
    family(out, "worker_cpu_seconds", "The processor time of a plugin's worker.", cpu)?;
    let queued =
        each(plugins, |plugin| plugin.inspection.pid.map(|_| ConstGauge::new(plugin.inspection.queued as i64)));
    family(out, "worker_queued_calls", "Calls that a plugin's worker has yet to answer.", queued)
}

fn family<'a, M: EncodeMetric + TypedMetric>(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    metrics: impl IntoIterator<Item = (Labels<'a>, M)>,
) -> fmt::Result {
    let mut out = out.encode_descriptor(name, help, None, M::TYPE)?;
    metrics.into_iter().try_for_each(|(labels, metric)| metric.encode(out.encode_family(&labels)?))
}
