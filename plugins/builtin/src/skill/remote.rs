//! Skills that a web server lists in an `index.json`.

use std::path::Path;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use hookyard_kernel::Result;
use reqwest::{Client, Url};
use serde::Deserialize;

/// What the files of one index may come to.
const MAX_BYTES: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Index {
    skills: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    files: Vec<String>,
}

/// Replaces `copy` with what is served now. After a failure it is as it was.
pub(super) async fn download(url: &str, copy: &Path) -> Result<()> {
    let mut site = Site { client: Client::builder().timeout(TIME_LIMIT).build()?, base: url.parse()?, left: MAX_BYTES };
    let index: Index = serde_json::from_slice(&site.get("index.json").await?)?;
    let cache = copy.parent().unwrap_or(copy);
    tokio::fs::create_dir_all(cache).await?;
    let work = tempfile::tempdir_in(cache)?;
    let draft = work.path().join("new");
    tokio::fs::create_dir(&draft).await?;
    let paths = |skill: &Listed| skill.files.iter().map(|file| format!("{}/{file}", skill.name)).collect::<Vec<_>>();
    for path in index.skills.iter().flat_map(paths).collect::<Vec<_>>() {
        let stays_inside = path.split('/').all(|step| !["", ".", ".."].contains(&step));
        ensure!(stays_inside, "its index lists {path:?}, which is not a path inside a skill");
        let target = draft.join(&path);
        tokio::fs::create_dir_all(target.parent().unwrap_or(&draft)).await?;
        tokio::fs::write(&target, site.get(&path).await?).await?;
    }
    // There is no old copy the first time.
    std::fs::rename(copy, work.path().join("old")).ok();
    Ok(std::fs::rename(draft, copy)?)
}

struct Site {
    client: Client,
    base: Url,
    left: usize,
}

impl Site {
    async fn get(&mut self, path: &str) -> Result<Vec<u8>> {
        let mut url = self.base.clone();
        url.path_segments_mut().map_err(|()| anyhow!("its URL has no path"))?.pop_if_empty().extend(path.split('/'));
        let failed = |cause: reqwest::Error| anyhow!(cause.without_url()).context(path.to_owned());
        let mut response =
            self.client.get(url).send().await.and_then(|sent| sent.error_for_status()).map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            ensure!(chunk.len() <= self.left, "its files come to more than {} MiB", MAX_BYTES >> 20);
            self.left -= chunk.len();
            body.extend(chunk);
        }
        Ok(body)
    }
}
