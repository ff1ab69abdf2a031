//! Exporting the spans of calls and stages to an OpenTelemetry collector, as OTLP over HTTP.

use std::sync::OnceLock;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// The exporting layer, if the environment names a collector. OpenTelemetry's other variables apply as usual.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> Option<impl Layer<S>> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return None;
    }
    // The exporter's blocking client cannot be made on a thread of the async runtime.
    let exporter = tokio::task::block_in_place(|| opentelemetry_otlp::SpanExporter::builder().with_http().build());
    let exporter = exporter
        .inspect_err(|error| crate::stderr::print_line(format_args!("spans will not be exported: {error}")))
        .ok()?;
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "hookyard".into());
    let provider = SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(name).build());
    let tracer = PROVIDER.get_or_init(|| provider.with_batch_exporter(exporter).build()).tracer("hookyard");
    let hooks = Targets::new().with_target("hookyard_kernel::hook", Level::TRACE);
    Some(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(hooks))
}

/// Sends the spans that are left.
pub fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(SdkTracerProvider::shutdown) {
        tracing::warn!("some spans were not exported: {error}");
    }
}
