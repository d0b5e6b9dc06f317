//! Headless Chromium, driven over WebDriver.

use std::{env, os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{must, operator::free_port};
use crate::{http, process::Daemon, sandbox::RunFolder, wait};

/// As WebDriver writes them.
pub mod keys {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const ESCAPE: &str = "\u{e00c}";
}

/// It has a profile of its own, and is killed when dropped.
pub struct Browser {
    driver: Daemon,
    session: String,
    client: reqwest::Client,
}

impl Browser {
    /// Names `chromedriver`, which finds its browser.
    pub const VARIABLE: &str = "PENSTOCK_LAB_CHROMEDRIVER";

    pub async fn start() -> Self {
        must(Self::try_start().await)
    }

    async fn try_start() -> Result<Self> {
        let program =
            env::var_os(Self::VARIABLE).with_context(|| format!("set {}", Self::VARIABLE))?;
        let (folder, port) = (RunFolder::current()?, free_port()?);
        let (name, mut command) = (format!("chromium.{port}"), Command::new(program));
        command.arg(format!("--port={port}")).env("HOME", folder.state(&name)).process_group(0);
        let driver = Daemon::start("chromedriver", &mut command, folder.log(&name))?;
        let session = format!("http://127.0.0.1:{port}");
        wait::until("chromedriver", wait::TIMEOUT, async || {
            http::get(&format!("{session}/status")).await
        })
        .await?;
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(wait::TIMEOUT * 2);
        let mut browser = Self { driver, session, client: client.build()? };
        // Everyone is root in a lab, and Chromium's own sandbox refuses root. The lab is one already.
        let flags = "--headless --no-sandbox --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync --window-size=1280,900";
        let profile = format!("--user-data-dir={}", folder.state(&name).display());
        let flags: Vec<&str> = flags.split_whitespace().chain([profile.as_str()]).collect();
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let started =
            browser.call("/session", json!({"capabilities": {"alwaysMatch": wanted}})).await?;
        browser.session +=
            &format!("/session/{}", started["sessionId"].as_str().unwrap_or_default());
        Ok(browser)
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value> {
        let response =
            self.client.post(format!("{}{path}", self.session)).json(&body).send().await?;
        let (status, mut reply) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{}", reply["value"]["message"]);
        Ok(reply["value"].take())
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Value {
        must(self.call("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).await)
    }

    pub async fn open(&self, url: &str) {
        must(self.call("/url", json!({"url": url})).await);
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub async fn eval(&self, expression: &str) -> Value {
        must(self.try_eval(expression).await)
    }

    async fn try_eval(&self, expression: &str) -> Result<Value> {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    /// Runs a script in each page from now on, before the page's own.
    pub async fn preload(&self, script: &str) {
        self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": script})).await;
    }

    /// What shows of all that a selector finds, with single spaces.
    pub async fn text(&self, selector: &str) -> String {
        must(self.try_text(selector).await)
    }

    async fn try_text(&self, selector: &str) -> Result<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text =
            format!("{all}.filter(it => it.checkVisibility()).map(it => it.innerText).join(' ')");
        let text = self.try_eval(&text).await?;
        Ok(text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Fails the test unless `part` comes to show in what a selector finds.
    pub async fn sees(&self, selector: &str, part: &str) {
        let attempt = async || {
            ensure!(
                self.try_text(selector).await?.contains(part),
                "the page has: {}",
                self.try_text("body").await?
            );
            Ok(())
        };
        must(wait::until(&format!("{part:?} in {selector}"), wait::TIMEOUT, attempt).await);
    }

    /// With the mouse, once it is there.
    pub async fn click(&self, selector: &str) {
        let attempt = async || {
            let found =
                self.call("/element", json!({"using": "css selector", "value": selector})).await?;
            let id =
                found.as_object().and_then(|it| it.values().next()?.as_str()).unwrap_or_default();
            self.call(&format!("/element/{id}/click"), json!({})).await
        };
        must(wait::until(&format!("a click on {selector}"), wait::TIMEOUT, attempt).await);
    }

    /// Presses each key in turn, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()});
        must(self.call("/actions", json!({"actions": [keyboard]})).await);
    }

    pub async fn paste(&self, text: &str) {
        self.devtools("Input.insertText", json!({"text": text})).await;
    }

    /// `scheme` is `light` or `dark`.
    pub async fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600});
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    /// The script errors and policy violations since the last call. Failed requests are left out.
    pub async fn complaints(&self) -> Vec<Value> {
        let log = must(self.call("/se/log", json!({"type": "browser"})).await);
        log.as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It fails only if all of them are gone already.
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
    }
}
