//! Web search: its providers, and which of them gets a query that names none.

use std::sync::Arc;

use derive_more::{Deref, DerefMut};
use hookyard_kernel::operation::{NoInput, Wrap};
use hookyard_kernel::wire::{Callback, Function, is_plain};
use hookyard_kernel::{Error, ErrorKind, Object, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{self, Choice, Domain, Draft, Editor, Entries, Entry, Replay, Table};
use crate::{Context, Operation};

/// Something that searches.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchProvider {
    /// Cannot be changed.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Runs a search.
    #[serde(skip_serializing_if = "is_plain")]
    #[schemars(skip)]
    pub execute: Callback<Search, Vec<Hit>>,
}

/// What a provider is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// The words to look for.
    pub query: String,
}

/// One page that was found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    /// Its address.
    pub url: String,
    /// Its title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Some of its text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Its dates.
    #[serde(default)]
    pub time: HitTime,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

/// The dates of a page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HitTime {
    /// Milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<serde_json::Number>,
}

/// The answer to a query.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Findings")]
pub struct SearchResults {
    /// Who answered.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// What it found.
    pub results: Vec<Hit>,
}

impl SearchProvider {
    /// A provider that runs a Rust function on the query.
    pub fn new<F>(id: &str, name: &str, execute: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Hit>>> + Send + 'static,
    {
        Self { id: id.into(), name: name.into(), execute: Callback::new(move |Search { query }| execute(query)) }
    }

    fn label(&self) -> Label {
        Label { id: self.id.clone(), name: self.name.clone() }
    }
}

impl Entry for SearchProvider {
    const KIND: &'static str = "websearch provider";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn functions(&mut self) -> Vec<&mut Function> {
        vec![self.execute.function_mut()]
    }
}

/// Where a query that names no provider goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a provider's id, or false")]
pub enum Selection {
    /// To the provider with this id. `random` stands for any of them.
    Provider(String),
    /// `false` refuses such queries, and `true` is the same as no selection.
    Enabled(bool),
}

/// The providers, and the default.
#[derive(Deref, DerefMut)]
pub struct WebSearchEditor {
    #[deref]
    #[deref_mut]
    providers: Table<SearchProvider>,
    /// Without one, a query that names no provider works only while there is just one.
    pub default: Choice<Selection>,
}

/// The providers and the default at one moment.
#[derive(Default)]
pub struct SearchProviders {
    /// By id, in the order of their names.
    pub providers: Entries<SearchProvider>,
    /// What the transforms selected.
    pub selection: Option<Selection>,
}

impl SearchProviders {
    /// Who gets a query that names no provider, or why nobody does.
    pub fn default_provider(&self) -> Result<Arc<SearchProvider>, Error> {
        let refuse = |why| Err(ErrorKind::Unavailable.because(why));
        match (&self.selection, self.providers.len()) {
            (Some(Selection::Enabled(false)), _) => refuse("web search is turned off"),
            (_, 0) => refuse("no plugin provides web search"),
            (Some(Selection::Provider(id)), count) if id == "random" => {
                Ok(self.providers[fastrand::usize(..count)].clone())
            }
            (Some(Selection::Provider(id)), _) => domain::find(&self.providers, id),
            (_, 1) => Ok(self.providers[0].clone()),
            _ => refuse("there are several websearch providers and no default; name one in providerID"),
        }
    }
}

impl Editor for WebSearchEditor {
    const NAME: &'static str = "websearch";
    const EVENT: Option<&'static str> = Some("websearch.updated");

    type Snapshot = SearchProviders;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self { providers: Table::new(replay), default: Choice::new(replay) })
    }

    fn commit(self) -> SearchProviders {
        let mut providers = self.providers.into_entries();
        providers.sort_by_cached_key(|_, provider| provider.name.to_lowercase());
        SearchProviders { providers, selection: self.default.into_inner() }
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        if path.is_empty() { Some(&mut self.providers) } else { Some(&mut self.default) }
    }

    fn differs(before: &SearchProviders, after: &SearchProviders) -> bool {
        let labels =
            |all: &SearchProviders| all.providers.values().map(|provider| provider.label()).collect::<Vec<_>>();
        before.selection != after.selection || labels(before) != labels(after)
    }
}

impl Context {
    /// Web search.
    pub fn websearch(&self) -> Domain<'_, WebSearchEditor> {
        self.domain()
    }
}

impl Domain<'_, WebSearchEditor> {
    /// Every provider, by name.
    pub async fn providers(&self) -> Result<Vec<Arc<SearchProvider>>, Error> {
        Ok(self.snapshot().await?.providers.values().cloned().collect())
    }

    /// Searches with the provider named, or else the default one. Cancelling this cancels the search.
    pub async fn query(&self, query: &str, provider: Option<&str>) -> Result<SearchResults, Error> {
        let all = self.snapshot().await?;
        let provider = match provider {
            Some(id) => domain::find(&all.providers, id)?,
            None => all.default_provider()?,
        };
        let results = provider.execute.call(Search { query: query.into() }).await;
        let results = results.map_err(|error| error.within(format_args!("websearch provider \"{}\"", provider.id)))?;
        Ok(SearchResults { provider_id: provider.id.clone(), results })
    }
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "WebSearchProvider")]
struct Label {
    id: String,
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    query: String,
    #[serde(rename = "providerID")]
    provider: Option<String>,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::routed(
            "websearch.providers",
            "GET /api/websearch/provider",
            Wrap::Located,
            async |ctx, _: NoInput| {
                Ok(ctx.websearch().providers().await?.iter().map(|provider| provider.label()).collect::<Vec<_>>())
            },
        ),
        Operation::routed("websearch.query", "POST /api/websearch", Wrap::Located, async |ctx, input: Query| {
            ctx.websearch().query(&input.query, input.provider.as_deref()).await
        }),
    ]
}
