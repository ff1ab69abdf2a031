//! A scratch project with an empty home, and the ways to run hookyard on it.
#![allow(dead_code, reason = "no one test uses all of it")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};

use hookyard::config::Environment;
use hookyard::install::{Progress, Toolchain};
use hookyard::{Builder, Runtime};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

pub const PASSWORD: &str = "test";

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// One cache serves all tests, so that Bun and the packages are fetched once.
pub fn cache() -> PathBuf {
    repository().join("target/cache")
}

pub struct Project {
    _scratch: tempfile::TempDir,
    /// Holds `project` and `home`.
    pub root: PathBuf,
    pub dir: PathBuf,
    pub toolchain: Toolchain,
}

impl Project {
    pub async fn new() -> Self {
        let toolchain = Toolchain::ensure(&cache(), &Progress::default()).await.unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        ["project", "home"].iter().for_each(|folder| fs::create_dir(root.join(folder)).unwrap());
        Self { _scratch: scratch, dir: root.join("project"), root, toolchain }
    }

    /// Writes a file, by its path in the project.
    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_default()
    }

    /// Writes `.opencode/plugins/<id>.ts`: a Promise plugin whose setup, with `ctx` in scope, is this.
    pub fn plugin(&self, id: &str, setup: &str) -> &Self {
        self.write(
            &format!(".opencode/plugins/{id}.ts"),
            format!("export default {{ id: {id:?}, async setup(ctx) {{\n{setup}\n}} }}\n"),
        )
    }

    /// Copies a folder of the repository to a path in the project.
    pub fn copy(&self, from: &str, to: &str) -> &Self {
        let from = repository().join(from).join(".");
        assert!(
            std::process::Command::new("cp").arg("-R").arg(from).arg(self.dir.join(to)).status().unwrap().success()
        );
        self
    }

    /// The library, with this project's plugins and a throw-away store.
    pub fn runtime(&self) -> Builder {
        self.add_to(Runtime::builder())
    }

    /// Like `runtime`, after the Rust plugins that `builder` has.
    pub fn add_to(&self, builder: Builder) -> Builder {
        let home = Environment::from_iter([("HOME", self.root.join("home").to_str().unwrap())]);
        builder.project(&self.dir).environment(home).cache(cache()).throw_away()
    }

    /// Any program, in the project and with nothing of the user's environment but `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().kill_on_drop(true).stdin(Stdio::null());
        command.envs(
            ["PATH", "HOOKYARD_BUN", "HOOKYARD_LOG"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command.env("HOME", self.root.join("home")).env("HOOKYARD_CACHE_DIR", cache());
        command.env("OPENCODE_SERVER_PASSWORD", PASSWORD).env("OPENCODE_DISABLE_MODELS_FETCH", "1");
        command
    }

    /// The `hookyard` command.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_hookyard-under-test"));
        command.args(arguments);
        command
    }

    /// Runs the `hookyard` command to its end, with this on standard input.
    pub async fn run(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).await.ok();
        child.wait_with_output().await.unwrap().into()
    }

    /// Starts `hookyard serve` on a free port, and waits until it is ready.
    pub async fn serve(&self) -> Server {
        self.serve_with(self.command(&["serve", "--port", "0"])).await
    }

    pub async fn serve_with(&self, mut command: Command) -> Server {
        let (file, log) = tempfile::NamedTempFile::new_in(&self.root).unwrap().keep().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(file).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let line = line.unwrap_or_else(|| panic!("the server did not start:\n{}", fs::read_to_string(&log).unwrap()));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Server { url: line.rsplit(' ').next().unwrap().to_owned(), child, log, http }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// A running `hookyard serve`, which is killed when this is dropped.
pub struct Server {
    pub url: String,
    pub child: Child,
    pub http: reqwest::Client,
    log: PathBuf,
}

impl Server {
    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}{path}", self.url)).basic_auth("opencode", Some(PASSWORD))
    }

    /// The status, and the body if it is JSON.
    pub async fn get(&self, path: &str) -> (u16, Value) {
        answer(self.request("GET", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        answer(self.request("POST", path).json(&body)).await
    }

    /// One plugin's part of `/api/status`.
    pub async fn status(&self, id: &str) -> Value {
        let plugins = self.get("/api/status").await.1["plugins"].take();
        plugins.as_array().unwrap().iter().find(|plugin| plugin["id"] == id).cloned().unwrap_or_default()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Sends SIGTERM, and gives the exit code.
    pub async fn stop(&mut self) -> Option<i32> {
        self.child.id().inspect(|pid| signal(*pid, Signal::TERM));
        self.child.wait().await.unwrap().code()
    }
}

pub async fn answer(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

/// Signals a process that the test, or its server, started.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).ok();
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Polls until `probe` is true. The limit is generous, since it only keeps a failing test from hanging.
pub async fn until(what: &str, mut probe: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !probe().await {
        assert!(began.elapsed() < Duration::from_secs(60), "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
