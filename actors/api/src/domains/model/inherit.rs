//! How a model's own values are laid over its provider's, and a variant's over its model's.

use hookyard_kernel::Object;
use serde_json::Value;
use smol_str::SmolStr;

use super::{Model, Variant};
use crate::domains::provider::{Headers, OPENAI_COMPATIBLE, Provider};

/// Lays `over` on `base`. Objects merge at every depth; any other value replaces what was there.
pub fn merge(base: &mut Object, over: &Object) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge(base, over),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// Lays `over` on `base`. Names that differ only in case are the same header.
pub fn merge_headers(base: &mut Headers, over: &Headers) {
    base.retain(|name, _| !over.keys().any(|new| new.eq_ignore_ascii_case(name)));
    base.extend(over.clone());
}

/// Merges `base` into `own`. Where both have a value, that of `own` wins.
fn merge_beneath<T: Clone>(own: &mut Option<T>, base: &Option<T>, merge: fn(&mut T, &T)) {
    if let Some(mut merged) = base.clone() {
        if let Some(own) = own {
            merge(&mut merged, own);
        }
        *own = Some(merged);
    }
}

impl Model {
    /// Merges in the provider's defaults. The model's own values win.
    pub(super) fn inherit(&mut self, provider: &Provider) {
        if self.package.as_ref().is_none_or(SmolStr::is_empty) {
            let package = if provider.package.is_empty() {
                SmolStr::new_static(OPENAI_COMPATIBLE)
            } else {
                provider.package.clone()
            };
            self.package = Some(package);
        }
        if provider.canonical.is_some() {
            self.canonical.clone_from(&provider.canonical);
        }
        merge_beneath(&mut self.compatibility, &provider.compatibility, merge);
        merge_beneath(&mut self.settings, &provider.settings, merge);
        merge_beneath(&mut self.headers, &provider.headers, merge_headers);
        merge_beneath(&mut self.body, &provider.body, merge);
    }

    /// A copy with the variant's overrides in force.
    pub(super) fn with_variant(&self, variant: &Variant) -> Self {
        let Variant { mut settings, mut headers, mut body, .. } = variant.clone();
        merge_beneath(&mut settings, &self.settings, merge);
        merge_beneath(&mut headers, &self.headers, merge_headers);
        merge_beneath(&mut body, &self.body, merge);
        Self { settings, headers, body, ..self.clone() }
    }
}
