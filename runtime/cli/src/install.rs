//! `hookyard install`.

use std::path::Path;

use crate::exit::{Exit, Outcome};
use crate::terminal::print;

/// Fetch the script runtime and the project's package plugins ahead of time
#[derive(clap::Args)]
pub struct Install {
    /// Resolve each package's version again
    #[arg(long)]
    update: bool,
}

impl Install {
    pub async fn run(self, dir: &Path) -> Outcome {
        for package in crate::project(dir).install(self.update).await? {
            print(format_args!("{} {}", package.name, package.version));
        }
        print(format_args!("The script runtime is in {}", hookyard::install::cache_dir()?.display()));
        Ok(Exit::Done)
    }
}
