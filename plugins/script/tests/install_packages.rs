//! Package plugins, from a registry on loopback and a local git repository.

#![allow(clippy::unwrap_used)]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use hookyard_script::install::{InstallError, InstallOptions, Package, Progress, Toolchain};
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Default)]
struct Served {
    files: HashMap<String, Vec<u8>>,
    requests: Vec<String>,
}

/// A registry, and a cache of its own that holds the toolchain.
struct World {
    folder: TempDir,
    url: String,
    served: Arc<Mutex<Served>>,
    options: InstallOptions,
}

impl World {
    async fn new() -> Self {
        let served = Arc::<Mutex<Served>>::default();
        let state = Arc::clone(&served);
        let answer = move |uri: Uri| async move {
            let path = uri.path().to_lowercase().replace("%2f", "/");
            if path == "/never-answers" {
                std::future::pending::<()>().await;
            }
            let mut state = state.lock().unwrap();
            state.requests.push(path.clone());
            state.files.get(&path).cloned().ok_or(StatusCode::NOT_FOUND)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/cache");
        let base = Toolchain::ensure(&shared, &Progress::default()).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        fs::create_dir(&cache).unwrap();
        for part in [base.modules.parent().unwrap(), &base.provided] {
            std::os::unix::fs::symlink(part, cache.join(part.file_name().unwrap())).unwrap();
        }
        let env = [
            ("PATH".into(), std::env::var_os("PATH").unwrap()),
            ("HOME".into(), folder.path().into()),
            ("HOOKYARD_BUN".into(), base.bun.into()),
            ("npm_config_registry".into(), url.clone().into()),
        ];
        Self { folder, url, served, options: InstallOptions { env: env.into(), ..InstallOptions::default() } }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Installs as a new process would: with nothing but the cache from before.
    async fn install(&self, spec: &str, update: bool) -> Result<Package, InstallError> {
        let progress = Progress::default();
        let toolchain = Toolchain::ensure_with(&self.path("cache"), self.options.clone(), &progress).await?;
        toolchain.package(spec, update, &progress).await
    }

    async fn version(&self, spec: &str, update: bool) -> String {
        self.install(spec, update).await.unwrap().version
    }

    fn run(&self, program: &str, arguments: &str) {
        let mut command = Command::new(program);
        let status = command.args(arguments.split(' ')).current_dir(self.path("")).env("HOME", self.path("")).status();
        assert!(status.unwrap().success(), "{program} {arguments}");
    }

    /// Writes `package/`, and packs it as `package.tgz`.
    fn pack(&self, manifest: &Value) -> Vec<u8> {
        fs::create_dir_all(self.path("package")).unwrap();
        fs::write(self.path("package/package.json"), manifest.to_string()).unwrap();
        self.run("tar", "czf package.tgz package");
        fs::read(self.path("package.tgz")).unwrap()
    }

    fn publish(&self, mut manifest: Value) {
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap().to_owned());
        let (tarball, files) = (format!("/{name}-{version}.tgz"), &mut self.served.lock().unwrap().files);
        files.insert(tarball.clone(), self.pack(&manifest));
        manifest["dist"] = json!({ "tarball": format!("{}{tarball}", self.url) });
        let listing = files.entry(format!("/{name}")).or_insert_with(|| json!({ "name": name }).to_string().into());
        let mut versions: Value = serde_json::from_slice(listing).unwrap();
        versions["versions"][&version] = manifest;
        versions["dist-tags"]["latest"] = version.into();
        *listing = versions.to_string().into();
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.served.lock().unwrap().requests)
    }
}

fn manifest(name: &str, version: &str) -> Value {
    json!({ "name": name, "version": version })
}

#[tokio::test]
async fn a_name_a_version_a_range_and_a_scope_resolve() {
    let world = World::new().await;
    for (name, version) in [("guard", "1.0.0"), ("guard", "1.1.0"), ("guard", "2.0.0"), ("@acme/guard", "3.0.0")] {
        world.publish(manifest(name, version));
    }
    for (spec, version) in [("guard", "2.0.0"), ("guard@1.0.0", "1.0.0"), ("guard@^1", "1.1.0")] {
        assert_eq!(world.version(spec, false).await, version);
    }
    let scoped = world.install("@acme/guard", false).await.unwrap();
    assert_eq!((scoped.name.as_str(), scoped.version.as_str()), ("@acme/guard", "3.0.0"));
    assert!(scoped.folder.join("package.json").is_file());
}

#[tokio::test]
async fn the_version_stays_until_an_update_which_leaves_the_old_files() {
    let world = World::new().await;
    world.publish(manifest("guard", "1.0.0"));
    let old = world.install("guard", false).await.unwrap();
    assert_eq!(world.install("guard", true).await.unwrap(), old);

    world.publish(manifest("guard", "2.0.0"));
    world.take_requests();
    assert_eq!(world.install("guard", false).await.unwrap(), old);
    assert_eq!(world.take_requests(), [""; 0]);

    assert_eq!([world.version("guard", true).await, world.version("guard", false).await], ["2.0.0"; 2]);
    assert!(fs::read_to_string(old.folder.join("package.json")).unwrap().contains("1.0.0"));
}

#[tokio::test]
async fn a_failed_update_names_the_package_and_keeps_the_old_version() {
    let world = World::new().await;
    world.publish(manifest("guard", "1.0.0"));
    world.install("guard", false).await.unwrap();
    world.served.lock().unwrap().files.clear();
    let error = world.install("guard", true).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot install guard") && error.contains("404"), "{error}");
    assert_eq!(world.version("guard", false).await, "1.0.0");
}

#[tokio::test]
async fn two_installs_at_once_download_once() {
    let world = World::new().await;
    world.publish(manifest("guard", "1.0.0"));
    let (first, second) = tokio::try_join!(world.install("guard", false), world.install("guard", false)).unwrap();
    assert_eq!(first, second);
    assert_eq!(world.take_requests(), ["/guard", "/guard-1.0.0.tgz"]);
}

#[tokio::test]
async fn dependencies_are_installed_and_no_install_script_runs() {
    let world = World::new().await;
    let touch = format!("touch {}", world.path("ran").display());
    let scripts = json!({ "preinstall": touch, "postinstall": touch });
    // Bun trusts this name unless it is told not to.
    world.publish(json!({ "name": "esbuild", "version": "1.0.0", "scripts": scripts }));
    world.publish(json!({ "name": "a", "version": "1.0.0", "scripts": scripts, "dependencies": { "esbuild": "1" } }));
    let package = world.install("a", false).await.unwrap();
    assert!(package.folder.join("../esbuild/package.json").is_file());
    assert!(!world.path("ran").exists());
}

#[tokio::test]
async fn a_pin_on_a_withdrawn_v1_api_is_overridden() {
    let world = World::new().await;
    world.publish(manifest("@opencode-ai/plugin", "1.19.6"));
    world.publish(json!({ "name": "old", "version": "1.0.0", "dependencies": { "@opencode-ai/plugin": "0.1.0" } }));
    let package = world.install("old", false).await.unwrap();
    let api = fs::read_to_string(package.folder.join("../@opencode-ai/plugin/package.json")).unwrap();
    assert!(api.contains("1.19.6"), "{api}");
}

#[tokio::test]
async fn a_tarball_installs_from_an_address_or_a_file_and_is_read_again_on_update() {
    let world = World::new().await;
    let specs = [format!("{}/any.tgz", world.url), world.path("package.tgz").display().to_string()];
    for text in ["first", "same version, other files"] {
        let tarball = world.pack(&json!({ "name": "packed", "version": "1.0.0", "description": text }));
        world.served.lock().unwrap().files.insert("/any.tgz".into(), tarball);
        for spec in &specs {
            let package = world.install(spec, true).await.unwrap();
            assert_eq!(package.name, "packed");
            assert!(fs::read_to_string(package.folder.join("package.json")).unwrap().contains(text), "{spec}");
        }
    }
}

#[tokio::test]
async fn a_git_repository_stays_at_its_commit_until_an_update() {
    let world = World::new().await;
    let spec = format!("git+file://{}", world.path("package").display());
    let commit = |version| {
        world.pack(&manifest("cloned", version));
        for arguments in ["init -q -b main", "add .", "-c user.name=a -c user.email=a@b commit -qm next"] {
            world.run("git", &format!("-C package {arguments}"));
        }
    };
    commit("1.0.0");
    assert_eq!(world.version(&spec, false).await, "1.0.0");
    commit("2.0.0");
    assert_eq!([world.version(&spec, false).await, world.version(&spec, true).await], ["1.0.0", "2.0.0"]);
}

#[tokio::test]
async fn a_registry_that_never_answers_meets_the_time_limit() {
    let mut world = World::new().await;
    world.options.time_limit = Duration::from_millis(300);
    assert!(matches!(world.install("never-answers", false).await, Err(InstallError::Late { .. })));
}

#[tokio::test]
async fn a_spec_is_never_read_as_a_flag() {
    let world = World::new().await;
    for spec in ["--global", " -g", ""] {
        assert!(matches!(world.install(spec, false).await, Err(InstallError::InvalidSpec(_))), "{spec}");
    }
    assert_eq!(world.take_requests(), [""; 0]);
}
