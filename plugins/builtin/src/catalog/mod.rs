//! The providers and models that models.dev lists, each with an integration for its key.
//!
//! Setup reads nothing. The catalog is loaded once every plugin has started, from a file or from a cache of its URL.

#[cfg(feature = "net")]
mod download;
mod listing;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context as _;
use hookyard_kernel::Result;
use hookyard_sessions::Context;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::config::applying;
use listing::Listing;

/// Where models.dev serves `api.json`.
pub const SITE: &str = "https://models.dev";

/// The plugin's options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The file that has the catalog.
    pub path: PathBuf,
    /// The URL of which that file is a cache. Without one, nothing is fetched.
    pub url: Option<String>,
}

struct Catalog {
    ctx: Context,
    listing: Arc<RwLock<Listing>>,
}

/// The plugin.
pub async fn plugin(ctx: Context) -> Result<()> {
    let (options, listing) = (ctx.options::<Options>()?, Arc::<RwLock<Listing>>::default());
    ctx.integration().transform(applying(&listing, |listing, editor| listing.read().integrate(editor))).await?;
    ctx.provider().transform(applying(&listing, |listing, editor| listing.read().define(editor))).await?;
    let (catalog, loading) = (Catalog { ctx: ctx.clone(), listing }, ctx.model().loading());
    ctx.spawn(async move {
        catalog.ctx.ready().await;
        let read = catalog.read(&options).await;
        #[cfg(feature = "net")]
        if let Some(url) = &options.url {
            // A cache that is missing or damaged is simply fetched again.
            let loading = read.is_err().then_some(loading);
            return download::keep_fresh(&catalog, url, &options.path, loading).await;
        }
        if let Err(error) = read {
            catalog.ctx.warn(format!("{error:#}"));
        }
        drop(loading);
        Ok(())
    });
    Ok(())
}

impl Catalog {
    async fn read(&self, Options { path, .. }: &Options) -> Result<()> {
        let read = async { self.publish(tokio::fs::read(path).await?).await };
        read.await.with_context(|| format!("cannot load the model catalog {}", path.display()))
    }

    /// Puts a catalog in force. If it is malformed, the last one stays.
    async fn publish(&self, json: impl AsRef<[u8]> + Send + 'static) -> Result<()> {
        let listing = tokio::task::spawn_blocking(move || Listing::parse(json.as_ref())).await??;
        if let Some(first) = listing.skipped.first() {
            self.ctx
                .warn(format!("{} entries of the model catalog were skipped, such as {first}", listing.skipped.len()));
        }
        *self.listing.write() = listing;
        // A reload fails only while the domain waits for a plugin that is down. It is replayed when that one is back.
        drop(self.ctx.integration().reload().await);
        drop(self.ctx.provider().reload().await);
        Ok(())
    }
}
