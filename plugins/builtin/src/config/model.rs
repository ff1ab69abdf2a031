//! One model in a config. v1's form of it is also the form of the models.dev catalog.

use chrono::{NaiveDate, NaiveTime};
use hookyard_api::domains::model::{CacheCost, Cost, Model, SmolStr, Status, Tier, Variant, merge, merge_headers};
use hookyard_api::domains::provider::Headers;
use hookyard_kernel::Object;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_untagged::UntaggedEnumVisitor;

use super::providers::package_of;
use super::set;

/// What is said about a model. What is not said stays as it was.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelConfig {
    #[serde(rename = "modelID", alias = "id")]
    pub(crate) model_id: Option<SmolStr>,
    name: Option<SmolStr>,
    family: Option<SmolStr>,
    #[serde(rename = "type")]
    kind: Option<SmolStr>,
    #[serde(rename = "releaseDate", alias = "release_date")]
    released: Option<String>,
    package: Option<String>,
    compatibility: Option<Object>,
    #[serde(alias = "options")]
    settings: Option<Object>,
    headers: Option<Headers>,
    body: Option<Object>,
    #[serde(alias = "modalities")]
    capabilities: CapabilitiesConfig,
    #[serde(deserialize_with = "variants")]
    variants: Vec<Variant>,
    #[serde(deserialize_with = "costs")]
    cost: Option<Vec<Cost>>,
    limit: LimitConfig,
    status: Option<Status>,
    disabled: Option<bool>,
    // Only v1 has the rest.
    provider: Endpoint,
    tool_call: Option<bool>,
    temperature: Option<bool>,
    interleaved: Value,
}

#[derive(Default, Deserialize)]
struct CapabilitiesConfig {
    tools: Option<bool>,
    input: Option<Vec<SmolStr>>,
    output: Option<Vec<SmolStr>>,
    temperature: Option<bool>,
}

#[derive(Default, Deserialize)]
struct LimitConfig {
    context: Option<u64>,
    input: Option<u64>,
    output: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Endpoint {
    npm: Option<String>,
    api: Option<String>,
}

#[derive(Deserialize)]
struct CostConfig {
    tier: Option<Tier>,
    input: f64,
    output: f64,
    cache: Option<CacheCost>,
    #[serde(default)]
    cache_read: f64,
    #[serde(default)]
    cache_write: f64,
    context_over_200k: Option<Box<CostConfig>>,
}

impl CostConfig {
    fn tiers(self) -> Vec<Cost> {
        let cache = self.cache.unwrap_or(CacheCost { read: self.cache_read, write: self.cache_write });
        let large = self.context_over_200k.map(|large| Self { tier: Some(Tier { size: 200_000 }), ..*large });
        let usual = Cost { tier: self.tier, input: self.input, output: self.output, cache };
        [usual].into_iter().chain(large.into_iter().flat_map(Self::tiers)).collect()
    }
}

/// One set of prices, or a list of them.
fn costs<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<Cost>>, D::Error> {
    let visitor = UntaggedEnumVisitor::new().map(|one| Ok(vec![one.deserialize()?])).seq(|many| many.deserialize());
    let costs: Vec<CostConfig> = visitor.deserialize(input)?;
    Ok(Some(costs.into_iter().flat_map(CostConfig::tiers).collect()))
}

/// A list of variants, or v1's settings by name.
fn variants<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Variant>, D::Error> {
    let variant = |(id, mut settings): (SmolStr, Object)| {
        let is_enabled = settings.shift_remove("disabled") != Some(true.into());
        is_enabled.then(|| Variant { id, settings: Some(settings), ..Variant::default() })
    };
    UntaggedEnumVisitor::new()
        .seq(|list| list.deserialize())
        .map(|named| Ok(named.deserialize::<IndexMap<_, _>>()?.into_iter().filter_map(variant).collect()))
        .deserialize(input)
}

/// Merges what the config gives, if anything, into `field`.
pub(super) fn overlay<T: Default>(field: &mut Option<T>, given: &Option<T>, merge: fn(&mut T, &T)) {
    if let Some(given) = given {
        merge(field.get_or_insert_default(), given);
    }
}

/// An object of one field, if there is a value for it.
pub(super) fn only(name: &str, value: Option<impl Into<Value>>) -> Option<Object> {
    value.map(|value| Object::from_iter([(name.into(), value.into())]))
}

impl ModelConfig {
    /// Doing this twice is the same as doing it once.
    pub(crate) fn apply(&self, model: &mut Model) {
        set(&mut model.model_id, &self.model_id);
        set(&mut model.name, &self.name);
        set(&mut model.family, &self.family);
        set(&mut model.kind, &self.kind);
        set(&mut model.time.released, &self.released.as_deref().and_then(millis));
        set(&mut model.package, &self.package.as_deref().or(self.provider.npm.as_deref()).map(package_of));
        set(&mut model.cost, &self.cost);
        set(&mut model.status, &self.status);
        set(
            &mut model.enabled,
            &self.disabled.or(self.status.map(|status| status == Status::Deprecated)).map(|off| !off),
        );

        set(&mut model.capabilities.tools, &self.capabilities.tools.or(self.tool_call));
        set(&mut model.capabilities.temperature, &self.capabilities.temperature.or(self.temperature));
        set(&mut model.capabilities.input, &self.capabilities.input);
        set(&mut model.capabilities.output, &self.capabilities.output);
        set(&mut model.limit.context, &self.limit.context);
        set(&mut model.limit.input, &self.limit.input);
        set(&mut model.limit.output, &self.limit.output);

        overlay(&mut model.compatibility, &only("reasoningField", self.interleaved["field"].as_str()), merge);
        overlay(&mut model.compatibility, &self.compatibility, merge);
        overlay(&mut model.settings, &only("baseURL", self.provider.api.as_deref()), merge);
        overlay(&mut model.settings, &self.settings, merge);
        overlay(&mut model.headers, &self.headers, merge_headers);
        overlay(&mut model.body, &self.body, merge);
        for given in &self.variants {
            let Some(variant) = model.variants.iter_mut().find(|variant| variant.id == given.id) else {
                model.variants.push(given.clone());
                continue;
            };
            overlay(&mut variant.settings, &given.settings, merge);
            overlay(&mut variant.headers, &given.headers, merge_headers);
            overlay(&mut variant.body, &given.body, merge);
        }
    }
}

/// models.dev writes a date as `2025-01-31`, or as `2025-01` if the day is not known.
fn millis(date: &str) -> Option<i64> {
    let day: NaiveDate = date.parse().or_else(|_| format!("{date}-01").parse()).ok()?;
    Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_millis())
}
