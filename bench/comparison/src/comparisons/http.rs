//! `POST /api/hook` with ten Rust stages, against a bare axum JSON echo.
//!
//! Each server has one thread. The client has another, and does so little that the server is what limits the rate.

use std::time::Instant;

use anyhow::{Result, ensure};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::stages::{self, Kind};
use crate::measure::{SLICE, medians};
use crate::rig::{PASSWORD, Rig, Served, on_a_thread};
use crate::row::{Row, Target, Unit};

const ROUTE: &str = "/api/hook/tool.execute.before";
const CONNECTIONS: usize = 32;

/// `opencode:` and the password, in base64.
const TOKEN: &str = "b3BlbmNvZGU6Y29tcGFyZQ==";

pub async fn compare(_: &Rig) -> Result<Vec<Row>> {
    let runtime = stages::start(stages::plugins(Kind::Sync)).await?;
    let ours = Served::start(hookyard_server::router(runtime, PASSWORD.into())).await?;
    let echo = Served::start(Router::new().route(ROUTE, post(async |event: Json<Value>| event))).await?;
    let [ours, echo] = medians(31, async || Ok([per_call(&ours).await?, per_call(&echo).await?])).await?;
    let what = "POST /api/hook with ten Rust stages (target: 85% of the rate)";
    Ok(vec![Row::new(what, Unit::Seconds, ours, ("bare axum", echo), Target::Within(1.0 / 0.85))])
}

async fn per_call(server: &Served) -> Result<f64> {
    let (address, body) = (server.address, serde_json::to_string(&stages::call("read"))?);
    let request = format!(
        "POST {ROUTE} HTTP/1.1\r\nhost: {address}\r\nauthorization: Basic {TOKEN}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len(),
    );
    let load = async move {
        let sockets = futures::future::try_join_all((0..CONNECTIONS).map(|_| TcpStream::connect(address))).await?;
        let began = Instant::now();
        let callers = sockets.into_iter().map(|socket| tokio::spawn(call_in_turn(socket, request.clone(), began)));
        let made: Result<u32> = futures::future::try_join_all(callers).await?.into_iter().sum();
        Ok(began.elapsed().as_secs_f64() / f64::from(made?))
    };
    on_a_thread(load).await?
}

async fn call_in_turn(mut socket: TcpStream, request: String, began: Instant) -> Result<u32> {
    let (mut answer, mut made) = (Vec::with_capacity(1024), 0);
    while began.elapsed() < SLICE {
        socket.write_all(request.as_bytes()).await?;
        answer.clear();
        // Both bodies end in nested objects.
        while !answer.ends_with(b"}}") {
            ensure!(socket.read_buf(&mut answer).await? > 0, "the server hung up");
            ensure!(answer.starts_with(b"HTTP/1.1 200"), "the server answered {}", answer.escape_ascii());
        }
        made += 1;
    }
    Ok(made)
}
