//! Keeps the cache of the catalog up to date.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use hookyard_api::domains::model::Loading;
use hookyard_kernel::Result;
use hookyard_kernel::wire::MAX_BYTES;

use super::Catalog;

const MAX_AGE: Duration = Duration::from_secs(60 * 60);
const RETRY: Duration = Duration::from_secs(5 * 60);
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Fetches the catalog whenever the cached one is an hour old.
///
/// If there is no catalog yet, `loading` makes readers of the models wait. It is dropped after the first attempt.
pub(super) async fn keep_fresh(catalog: &Catalog, url: &str, cache: &Path, mut loading: Option<Loading>) -> Result<()> {
    let age = cache.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    let mut pause = MAX_AGE.saturating_sub(age.filter(|_| loading.is_none()).unwrap_or(MAX_AGE));
    loop {
        tokio::time::sleep(pause).await;
        pause = match refresh(catalog, url, cache).await {
            Ok(()) => MAX_AGE,
            Err(error) => {
                catalog.ctx.warn(format!("cannot update the model catalog: {error:#}"));
                RETRY
            }
        };
        loading.take();
    }
}

async fn refresh(catalog: &Catalog, url: &str, cache: &Path) -> Result<()> {
    let client = tokio::task::spawn_blocking(|| reqwest::Client::builder().timeout(TIME_LIMIT).build()).await??;
    let (mut response, mut json) = (client.get(url).send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        json.extend_from_slice(&chunk);
        ensure!(json.len() <= MAX_BYTES, "it is larger than {MAX_BYTES} bytes");
    }
    catalog.publish(json.clone()).await?;
    let path = cache.to_owned();
    let saved = tokio::task::spawn_blocking(move || save(&path, &json)).await?;
    saved.with_context(|| format!("cannot write {}", cache.display()))
}

/// Other processes share the cache, so they must never find half a file.
fn save(path: &Path, json: &[u8]) -> Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    std::fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(&file, json)?;
    Ok(file.persist(path).map(drop)?)
}
