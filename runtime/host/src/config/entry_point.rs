//! Which file of a plugin's folder to import.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::reader::{is_absent, read_text};

/// The kinds of file that Bun imports as code, in the order in which they are tried.
pub(super) const EXTENSIONS: [&str; 8] = ["ts", "tsx", "js", "jsx", "mts", "mjs", "cts", "cjs"];
/// The conditions of `exports` that hold for an `import` under Bun.
const CONDITIONS: [&str; 4] = ["bun", "node", "import", "default"];

/// Why a folder cannot be imported.
#[derive(Debug, thiserror::Error)]
pub enum EntryPointError {
    /// Nothing in the folder says that it is a plugin.
    #[error("{} has no entry point: add index.ts, or name a file under \"exports\" in package.json", .0.display())]
    None(PathBuf),
    /// `package.json` names a file that is not there.
    #[error("{} is named in package.json but does not exist; does the plugin have to be built?", .0.display())]
    Missing(PathBuf),
    /// `package.json` cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Manifest(PathBuf, String),
}

#[derive(Default, Deserialize)]
struct Manifest {
    name: Option<String>,
    #[serde(default)]
    exports: Value,
    module: Option<String>,
    main: Option<String>,
}

/// The file to import for the plugin in `folder`, which is a local folder or an installed package.
///
/// The order is `exports` (`./server`, then `.`), `server.*`, `index.*`, `module`, `main`. An installed package's
/// `module` and `main` come before its `index.*`, as they do for any import.
pub fn entry_point(folder: &Path) -> Result<PathBuf, EntryPointError> {
    let manifest = Manifest::read(&folder.join("package.json"))?;
    let inside = |target: &str| path_clean::clean(folder.join(target));
    let exported = manifest.exported().map(inside);
    if let (Some(_), Some(file)) = (&manifest.name, &exported) {
        return if file.is_file() { Ok(file.clone()) } else { Err(EntryPointError::Missing(file.clone())) };
    }

    let fields = [&manifest.module, &manifest.main].into_iter().flatten().map(|target| inside(target));
    let declared: Vec<PathBuf> = exported.into_iter().chain(fields).collect();
    let named = declared.iter().find_map(|path| {
        path.is_file().then(|| path.clone()).or_else(|| with_extension(path)).or_else(|| index_of(path))
    });
    let installed = folder.iter().any(|part| part == "node_modules");
    let found = with_extension(&folder.join("server"))
        .or_else(|| if installed { named.or_else(|| index_of(folder)) } else { index_of(folder).or(named) });
    found.ok_or_else(|| match declared.into_iter().next() {
        Some(file) => EntryPointError::Missing(file),
        None => EntryPointError::None(folder.to_owned()),
    })
}

impl Manifest {
    fn read(path: &Path) -> Result<Self, EntryPointError> {
        let manifest = match read_text(path) {
            Ok(text) => serde_json::from_str(&text).map_err(|cause| cause.to_string()),
            Err(cause) if is_absent(&cause) => Ok(Self::default()),
            Err(cause) => Err(cause.to_string()),
        };
        manifest.map_err(|cause| EntryPointError::Manifest(path.to_owned(), cause))
    }

    fn exported(&self) -> Option<&str> {
        [&self.exports["./server"], &self.exports["."], &self.exports].into_iter().find_map(target)
    }
}

fn target(export: &Value) -> Option<&str> {
    match export {
        Value::Array(fallbacks) => fallbacks.iter().find_map(target),
        Value::Object(cases) => {
            cases.iter().filter(|(name, _)| CONDITIONS.contains(&name.as_str())).find_map(|(_, case)| target(case))
        }
        other => other.as_str(),
    }
}

fn index_of(folder: &Path) -> Option<PathBuf> {
    with_extension(&folder.join("index"))
}

fn with_extension(stem: &Path) -> Option<PathBuf> {
    EXTENSIONS.iter().map(|extension| stem.with_added_extension(extension)).find(|file| file.is_file())
}
