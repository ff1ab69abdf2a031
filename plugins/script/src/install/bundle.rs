//! Turning TypeScript that is embedded in the binary into one file that Bun can run.

use std::path::PathBuf;

use super::{InstallError, Progress, Toolchain, cache};

/// Every package stays out of the bundle, so that it and a plugin can share one instance.
const FLAGS: [&str; 3] = ["--target=bun", "--packages=external", "--format=esm"];

impl Toolchain {
    /// Bundles `files`, which are pairs of a relative path and its text, from the one called `entry`, and gives the
    /// file to run. This happens once for the same sources and Bun. Packages are imported when the bundle runs.
    pub async fn bundle(&self, name: &str, files: &[(&str, &str)], entry: &str) -> Result<PathBuf, InstallError> {
        let sources = files.iter().flat_map(|(path, text)| [*path, *text]);
        let key = cache::key(name, sources.chain(FLAGS).chain([entry, &self.installer.build]));
        let output = &format!("{name}.mjs");
        let make = |draft: PathBuf| async move {
            for (path, text) in files {
                cache::write(&draft.join("src").join(path), text)?;
            }
            let (entry, output) = (format!("./src/{entry}"), format!("--outfile={output}"));
            let arguments = [&["build", &entry, &output], FLAGS.as_slice()].concat();
            self.installer.run(&draft, &arguments, &format!("bundle the {name}")).await.map(drop)
        };
        let bundle = self.cache.folder(&key, (&Progress::default(), name), make).await?.join(output);
        self.reserve.keep(&bundle)?;
        Ok(bundle)
    }
}
