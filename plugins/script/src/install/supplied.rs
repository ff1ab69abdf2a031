//! The packages that the host supplies to a plugin that has none of its own.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::bun::Bun;
use super::cache::{self, Cache};
use super::error::at;
use super::restore::off_thread;
use super::{InstallError, Progress, spare};

const V1_VERSION: &str = "1.19.6";
const PROVIDE: &str = include_str!("provide.ts");

/// The pinned packages of the v1 API.
pub(super) fn v1_packages() -> Value {
    json!({ "@opencode-ai/plugin": V1_VERSION, "@opencode-ai/sdk": V1_VERSION })
}

fn manifest() -> Value {
    let mut dependencies = v1_packages();
    dependencies["@opencode/plugin"] = "2.5.1".into();
    dependencies["effect"] = "4.1.0".into();
    // The version that the v1 package pins. Naming it here keeps another from taking the top-level place.
    dependencies["zod"] = "4.1.8".into();
    json!({ "private": true, "dependencies": dependencies })
}

/// The `node_modules` that holds the packages.
pub(super) async fn install(cache: &Cache, bun: &Bun, progress: &Progress) -> Result<PathBuf, InstallError> {
    let manifest = &manifest();
    let name = cache::key("modules", [manifest.to_string().as_str()]);
    let make = |draft: PathBuf| async move {
        bun.check(&draft).await?;
        bun.install(&draft, manifest, &["--omit=peer", "--omit=optional"], "install the plugin API").await
    };
    Ok(cache.folder(&name, (progress, "Installing the plugin API"), make).await?.join("node_modules"))
}

/// The packages as `provide.ts` compiles them. Bytecode suits one build of Bun, and making it needs no network.
pub(super) async fn compile(
    cache: &Cache,
    bun: &Bun,
    modules: &Path,
    progress: &Progress,
) -> Result<PathBuf, InstallError> {
    let name = &cache::key("provided", [&manifest().to_string(), PROVIDE, &bun.build, spare::FILE]);
    let make = |draft: PathBuf| async move {
        bun.check(&draft).await?;
        cache::write(&draft.join(".provide.ts"), PROVIDE)?;
        let arguments = ["--no-install", "./.provide.ts", &modules.to_string_lossy()];
        bun.run(&draft, &arguments, "compile the plugin API").await?;
        let (name, modules) = (name.clone(), modules.to_owned());
        off_thread(move || spare::pack(&draft, &name, &modules).map_err(at(&draft))).await
    };
    cache.folder(name, (progress, "Compiling the plugin API"), make).await
}
