//! `hookyard storage`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use hookyard::storage::Existing;
use hookyard::{Runtime, StartError};
use hookyard_server::Imported;
use reqwest::Method;
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::client::Client;
use crate::exit::{Exit, Outcome};
use crate::terminal::print;

/// Back up the store, or move it between the disk and PostgreSQL
#[derive(clap::Args)]
pub struct Storage {
    /// The folder of the store, as given to `serve`. Leave it out to go through the running server
    #[arg(long, global = true, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the whole store, credentials included, to a new file that only you can read
    Export { file: PathBuf },
    /// Add all of an export to the store, or nothing if it is damaged or would change what is there
    Import {
        file: PathBuf,
        /// Delete all that the store holds first. No server may be using it
        #[arg(long)]
        replace: bool,
    },
}

impl Storage {
    pub async fn run(self, dir: &Path) -> Outcome {
        if let Some(server) = Client::find(dir)?.filter(|_| self.data.is_none()) {
            return self.action.through(&server).await.map(|()| Exit::Done);
        }
        let runtime = crate::project_with_data(dir, self.data).build().await?;
        let outcome = self.action.on(&runtime).await;
        runtime.shutdown().await;
        outcome.map(|()| Exit::Done)
    }
}

impl Action {
    async fn on(self, runtime: &Runtime) -> Result<()> {
        match self {
            Self::Export { file } => save(runtime.export().await.map_err(StartError::Store)?, &file).await,
            Self::Import { file, replace } => {
                let file = open(&file).await?;
                runtime.store().open().await.map_err(StartError::Store)?;
                report(runtime.import(file, if replace { Existing::Replace } else { Existing::Keep }).await?);
                Ok(())
            }
        }
    }

    async fn through(self, server: &Client) -> Result<()> {
        let request = |method| server.request(method, &["api", "storage"]);
        match self {
            Self::Export { file } => save(Client::send(request(Method::GET)).await?.bytes_stream(), &file).await,
            Self::Import { file, replace } => {
                ensure!(!replace, "a store that is in use cannot be replaced; stop the server first");
                let answer = Client::send(request(Method::POST).body(open(&file).await?)).await?;
                report(answer.json::<Imported>().await?.entries);
                Ok(())
            }
        }
    }
}

async fn open(path: &Path) -> Result<File> {
    File::open(path).await.with_context(|| path.display().to_string())
}

fn report(entries: u64) {
    print(format_args!("imported {entries} entries"));
}

/// The file appears whole or not at all. A temporary file can be read only by its owner, and keeps that mode.
async fn save<E: Into<anyhow::Error>>(export: impl Stream<Item = Result<Bytes, E>>, path: &Path) -> Result<()> {
    let saved = async {
        ensure!(!path.exists(), "it exists already");
        let temporary = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        let (mut out, mut export) =
            (BufWriter::new(File::from(temporary.reopen()?)), std::pin::pin!(export.err_into::<anyhow::Error>()));
        while let Some(piece) = export.try_next().await? {
            out.write_all(&piece).await?;
        }
        out.flush().await?;
        out.get_ref().sync_all().await?;
        temporary.persist_noclobber(path)?;
        Ok(())
    };
    saved.await.with_context(|| format!("cannot export to {}", path.display()))
}
