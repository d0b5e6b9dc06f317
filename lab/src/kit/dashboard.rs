//! The real `penstock dashboard`, and plain HTTP to it.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, Response, redirect::Policy};
use serde_json::Value;

use super::{Operator, must, operator::free_port, release::Release};
use crate::{cluster::credentials, http, process::Daemon, sandbox::RunFolder, wait};

/// It is killed when dropped.
pub struct Dashboard {
    /// What it printed, less the last slash.
    pub url: String,
    pub address: SocketAddr,
    pub(crate) process: Daemon,
    client: reqwest::Client,
}

/// What keeps an open page up to date.
pub struct Updates {
    response: Response,
    unread: Vec<u8>,
}

impl Dashboard {
    pub(crate) async fn local(
        folder: &RunFolder,
        kubeconfig: &Path,
        arguments: &[&str],
    ) -> Result<Self> {
        let mut command = Command::new(Operator::binary()?);
        Self::start(folder, command.arg("dashboard").args(arguments).env("KUBECONFIG", kubeconfig))
            .await
    }

    pub(super) async fn of_release(folder: &RunFolder, release: &Release) -> Result<Self> {
        let kubeconfig = credentials::write_kubeconfig(folder, &release.name, &release.token)?;
        let mut command = Command::new(Operator::binary()?);
        command.args(release.without("--port=8080").args()).envs(release.secrets().await?);
        Self::start(folder, command.env("KUBECONFIG", kubeconfig)).await
    }

    /// Gives it a port, unless the command has one.
    pub(crate) async fn start(folder: &RunFolder, command: &mut Command) -> Result<Self> {
        let given =
            command.get_args().find_map(|it| it.to_str()?.strip_prefix("--port=")?.parse().ok());
        let port = given.map_or_else(free_port, Ok)?;
        command.args(given.is_none().then(|| format!("--port={port}")));
        let (log, origin) =
            (folder.log(&format!("dashboard.{port}")), format!("http://127.0.0.1:{port}"));
        let mut process = Daemon::start("the dashboard", command, log.clone())?;
        // The inner error is an exit, which no amount of waiting cures.
        wait::until("the dashboard to listen", wait::TIMEOUT, async || match process.check() {
            Ok(()) => http::get(&format!("{origin}/healthz")).await.map(|_| Ok(())),
            exit => Ok(exit),
        })
        .await??;
        let printed = fs::read_to_string(log)?;
        let url = printed.split_whitespace().find(|it| it.starts_with(&origin)).unwrap_or(&origin);
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            address: (Ipv4Addr::LOCALHOST, port).into(),
            process,
            client: client.build()?,
        })
    }

    /// Another address on which it could be served.
    pub fn spare_address() -> SocketAddr {
        (Ipv4Addr::LOCALHOST, must(free_port())).into()
    }

    pub fn request(&self, method: Method, path: &str, headers: &[(&str, &str)]) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        headers.iter().fold(request, |it, (name, value)| it.header(*name, value.as_bytes()))
    }

    pub async fn get(&self, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
        must(read(self.request(Method::GET, path, headers)).await)
    }

    /// As its own pages do. `form` is URL-encoded.
    pub fn form(&self, path: &str, headers: &[(&str, &str)], form: &str) -> RequestBuilder {
        let request = self.request(Method::POST, path, headers).body(form.to_owned());
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        match headers.iter().any(|(name, _)| *name == "origin") {
            true => request,
            false => request.header("origin", format!("http://{}", self.address)),
        }
    }

    pub async fn post(&self, path: &str, headers: &[(&str, &str)], form: &str) -> (u16, String) {
        must(read(self.form(path, headers, form)).await)
    }

    pub async fn follow(&self, path: &str, headers: &[(&str, &str)]) -> Updates {
        let request =
            self.request(Method::GET, path, headers).header("accept", "text/event-stream");
        let response = request.send().await.and_then(Response::error_for_status);
        Updates { response: must(response.context("cannot follow a page")), unread: Vec::new() }
    }
}

async fn read(request: RequestBuilder) -> Result<(u16, String)> {
    let response = request.timeout(wait::TIMEOUT).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

impl Updates {
    /// The JSON text of the next one.
    pub async fn next(&mut self) -> Result<String> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect())?;
                match line.strip_prefix("data: ") {
                    Some(data) => return Ok(data.to_owned()),
                    None => continue,
                }
            }
            self.unread.extend(self.response.chunk().await?.context("the updates have ended")?);
        }
    }

    /// Fails the test unless one that holds `part` comes within a minute.
    pub async fn until(&mut self, part: &str) -> Value {
        let attempt = async || loop {
            let update = self.next().await?;
            if update.contains(part) {
                return Ok(serde_json::from_str(&update)?);
            }
        };
        must(wait::until(&format!("an update with {part:?}"), wait::TIMEOUT, attempt).await)
    }
}
