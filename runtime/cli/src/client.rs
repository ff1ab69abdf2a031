//! Talking to a project's running server.

use std::path::Path;

use anyhow::{Context, Result, bail};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::server_files::{PASSWORD_VARIABLE, ServerFiles};

pub struct Client {
    http: reqwest::Client,
    url: Url,
    password: SecretString,
}

impl Client {
    /// The project's server, if one is running.
    pub fn find(dir: &Path) -> Result<Option<Self>> {
        let server_files = ServerFiles::of_project(dir)?;
        let Some(url) = server_files.announced() else { return Ok(None) };
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Some(Self { http, url, password: server_files.password()? }))
    }

    pub fn of_project(dir: &Path) -> Result<Self> {
        Self::find(dir)?
            .with_context(|| format!("no server is running for {}; start one with `hookyard serve`", dir.display()))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        Ok(Self::send(self.request(Method::GET, path)).await?.json().await?)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        Ok(Self::send(self.request(Method::POST, path).json(body)).await?.json().await?)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.http.request(method, url).basic_auth(hookyard_server::USER, Some(self.password.expose_secret()))
    }

    /// A refusal comes back as the [`hookyard::Error`] that the server had.
    pub async fn send(request: RequestBuilder) -> Result<Response> {
        #[derive(Deserialize)]
        struct Refusal {
            error: hookyard::Error,
        }
        let response = request.send().await.context("the server does not answer")?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => {
                bail!("the server refused the password; set {PASSWORD_VARIABLE} as it was set for the server")
            }
            status => Err(response
                .json::<Refusal>()
                .await
                .with_context(|| format!("the server answered {status}"))?
                .error
                .into()),
        }
    }
}
