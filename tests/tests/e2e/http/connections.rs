//! The limits on connections.

use std::time::Duration;

use hookyard::Runtime;
use hookyard_server::Limits;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use crate::project::{Project, assert_contains};

/// The header for the password "secret".
const AUTHORIZATION: &str = "authorization: Basic b3BlbmNvZGU6c2VjcmV0\r\n";

const SHORT: Duration = Duration::from_millis(500);

struct Served {
    runtime: Runtime,
    port: u16,
}

impl Served {
    async fn with(adjust: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        adjust(&mut limits);
        let runtime = Runtime::builder().throw_away().start().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let router = hookyard_server::router(runtime.clone(), "secret".into());
        tokio::spawn(hookyard_server::serve(listener, router, "secret".into(), limits, std::future::pending()));
        Self { runtime, port }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        socket.write_all(text.as_bytes()).await.unwrap();
        socket
    }

    /// A connection on which a request with the password has been answered with 200.
    async fn get(&self, path: &str) -> TcpStream {
        let mut socket = self.send(&format!("GET {path} HTTP/1.1\r\n{AUTHORIZATION}\r\n")).await;
        read_until(&mut socket, "200 OK").await;
        socket
    }

    async fn assert_streams(&self, events: &mut TcpStream) {
        self.runtime.event().publish("note", || json!("still here"));
        read_until(events, "still here").await;
    }
}

async fn read_until(socket: &mut TcpStream, wanted: &str) {
    let mut text = Vec::new();
    while !String::from_utf8_lossy(&text).contains(wanted) {
        let read = timeout(Duration::from_secs(8), socket.read_buf(&mut text)).await.expect(wanted).unwrap();
        assert!(read > 0, "closed before {wanted}: {}", text.escape_ascii());
    }
}

async fn assert_closes(mut socket: TcpStream) {
    let closed = timeout(Duration::from_secs(8), socket.read_to_end(&mut Vec::new())).await.is_ok();
    assert!(closed, "the connection is still open");
}

#[tokio::test]
async fn a_connection_without_the_password_is_closed_whatever_it_sends() {
    let served = Served::with(|limits| limits.anonymous = SHORT).await;
    let mut events = served.get("/api/event").await;
    for text in ["", "GET /api/sta", "GET /healthz HTTP/1.1\r\n\r\n", "GET /api/status HTTP/1.1\r\n\r\n"] {
        assert_closes(served.send(text).await).await;
    }
    served.assert_streams(&mut events).await;
}

#[tokio::test]
async fn an_idle_connection_is_closed_and_a_quiet_event_stream_is_not() {
    let served = Served::with(|limits| limits.idle = SHORT).await;
    let mut events = served.get("/api/event").await;
    assert_closes(served.get("/api/status").await).await;

    let mut half_sent = served.get("/api/status").await;
    half_sent.write_all(b"GET /api/status HTTP/1.1\r\nhost").await.unwrap();
    assert_closes(half_sent).await;
    served.assert_streams(&mut events).await;
}

#[tokio::test]
async fn a_client_that_stops_reading_is_cut_off() {
    let served = Served::with(|limits| limits.idle = SHORT).await;
    let events = served.get("/api/event").await;
    for _ in 0..32 {
        served.runtime.event().publish("note", || json!("x".repeat(1 << 20)));
    }
    sleep(8 * SHORT).await;
    assert_closes(events).await;
}

#[tokio::test]
async fn at_the_limit_sockets_without_the_password_make_room() {
    let served = Served::with(|limits| limits.connections = 8).await;
    let mut events = served.get("/api/event").await;
    let mut kept_alive = served.get("/healthz").await;
    let mut crowd = Vec::new();
    for text in ["", "GET /api/sta", "GET /healthz HTTP/1.1\r\n\r\n"].repeat(10) {
        crowd.push(served.send(text).await);
    }
    served.get("/api/status").await;
    served.assert_streams(&mut events).await;
    kept_alive.write_all(format!("GET /api/status HTTP/1.1\r\n{AUTHORIZATION}\r\n").as_bytes()).await.unwrap();
    read_until(&mut kept_alive, "plugins").await;
}

#[tokio::test]
async fn at_the_limit_an_idle_connection_with_the_password_makes_room_and_a_stream_stays() {
    let served = Served::with(|limits| limits.connections = 2).await;
    let mut events = served.get("/api/event").await;
    let idle = served.get("/api/status").await;
    served.get("/api/status").await;
    assert_closes(idle).await;
    served.assert_streams(&mut events).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_command_raises_its_limit_on_descriptors_and_keeps_some_for_workers() {
    let project = Project::new().await;
    project.plugin("guard", r#"await ctx.tool.hook("execute.before", () => {})"#);
    let mut command = project.program("prlimit");
    command.args(["--nofile=128:256", env!("CARGO_BIN_EXE_hookyard-under-test"), "serve", "--port", "0"]);
    let server = project.serve_with(command).await;
    assert_contains(server.log(), "at most 128 connections");

    let mut crowd = Vec::new();
    for _ in 0..300 {
        crowd.push(TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap());
    }
    assert_eq!(server.post("/api/plugin/guard/restart", json!({})).await.1["state"], "active");
    assert_eq!(server.post("/api/hook/tool.execute.before", json!({ "tool": "read", "input": {} })).await.0, 200);
}
