//! The dashboard while many objects are released, for twenty viewers and in a browser.

use std::{
    cell::Cell,
    env,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;

use super::{population::name, scenarios::Trial};
use crate::kit::{AuditLog, Browser, Dashboard, account, keys};

const VIEWERS: usize = 20;
const SAMPLES: usize = 20;
/// Notes when the page first was live, and each task that held the browser for over 50 ms.
const PROBE: &str = "window.stalls = [];
    new PerformanceObserver(it => stalls.push(...it.getEntries().map(it => it.duration))).observe({type: 'longtask'});
    window.when = test => new Promise(done => {
        const look = () => test() ? done(performance.now()) : requestAnimationFrame(look);
        look();
    });
    window.usable = when(() => document.body?.dataset.connection == 'Live' && document.querySelector('tbody a'));";

impl Trial<'_> {
    pub async fn dashboard(&mut self) -> Result<()> {
        self.contender.start(&[])?;
        let (api, workload) = (self.population.home(0), self.population.workload);
        let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]);
        let mut tokens = Vec::new();
        for number in 0..VIEWERS {
            tokens.push(
                account::create(&api, &format!("viewer-{number}"), "ClusterRole", &rules).await?,
            );
        }
        self.prepare(self.batch(), |_| workload.paced("10s")).await?;
        let browser = match env::var_os(Browser::VARIABLE) {
            Some(_) => Some(Browser::start().await),
            None => None,
        };
        let (audit, started) = (AuditLog::from_now(self.folder)?, Instant::now());
        let mut command = Command::new(&self.contender.binary);
        command
            .args(["dashboard", "--sign-in"])
            .env("KUBECONFIG", self.folder.state("dashboard.kubeconfig"));
        let mut dashboard = Dashboard::start(self.folder, &mut command).await?;
        let bearers: Vec<String> = tokens.iter().map(|token| format!("Bearer {token}")).collect();
        let first = [("authorization", bearers[0].as_str())];
        dashboard.follow("/", &first).await.until(&name(0)).await;
        self.note("Dashboard: from start to the first list (s)", started.elapsed().as_secs_f64());

        // Every other viewer has a moving release open.
        let moving = self.batch().start;
        let detail = format!(
            "/releases/{}/{}/{}",
            self.population.home(moving).namespace(),
            workload.kind().1,
            name(moving)
        );
        dashboard.follow(&detail, &first).await.until("Steps").await;
        sleep(Duration::from_secs(1)).await;
        let watches = || audit.by("dashboard").iter().filter(|it| it.is_watch()).count() as f64;
        self.note("Dashboard: watches for one viewer", watches());

        let (before, started, bytes) = (dashboard.process.cpu()?, Instant::now(), Cell::new(0));
        let viewers = bearers.iter().zip(["/", &detail].into_iter().cycle()).map(
            async |(bearer, path)| -> Result<()> {
                let mut updates = dashboard.follow(path, &[("authorization", bearer)]).await;
                loop {
                    let update = updates.next().await?;
                    bytes.update(|sum| sum + update.len());
                }
            },
        );
        let looking = async {
            // By then all of them have begun.
            sleep(Duration::from_secs(15)).await;
            match &browser {
                Some(browser) => self.browse(browser, &dashboard, &tokens[0]).await,
                None => Ok(Vec::new()),
            }
        };
        let figures = tokio::select! {
            done = async { tokio::try_join!(self.release(self.batch(), "watched"), looking) } => done?.1,
            ended = try_join_all(viewers) => bail!("a viewer's updates ended: {ended:?}"),
        };
        if browser.is_none() {
            eprintln!("  The browser's figures are skipped: set {}", Browser::VARIABLE);
        }
        figures
            .into_iter()
            .for_each(|(measure, figure)| self.note(&format!("Dashboard: {measure}"), figure));
        let (used, took) = (dashboard.process.cpu()? - before, started.elapsed());
        self.note("Dashboard: watches for twenty", watches());
        self.note("Dashboard: CPU (millicores)", 1000.0 * used.div_duration_f64(took));
        self.note(
            "Dashboard: kB a second for each viewer",
            (bytes.get() / VIEWERS) as f64 / took.as_secs_f64() / 1000.0,
        );
        let peak = dashboard.process.memory("VmHWM")?;
        self.note("Dashboard: peak memory (MiB)", peak);
        Ok(())
    }

    async fn browse(
        &self,
        browser: &Browser,
        dashboard: &Dashboard,
        token: &str,
    ) -> Result<Vec<(&'static str, f64)>> {
        let number = async |expression: &str| {
            browser.eval(expression).await.as_f64().context("that is no number")
        };
        browser.preload(PROBE).await;
        browser.open(&dashboard.url).await;
        browser.click("#token").await;
        browser.paste(token).await;
        browser.press(keys::ENTER).await;
        browser.sees("#connection", "Live").await;
        let mut loads = Vec::new();
        for _ in 0..5 {
            browser.open(&dashboard.url).await;
            loads.push(number("usable").await?);
        }
        let underway =
            number("+document.querySelector('[value=underway] + .count').textContent").await?;

        // A label that the search asks for brings an idle object onto the page.
        let (idle, kind) = (self.population.loner(0), self.population.workload.kind());
        browser.eval("stalls.length = 0").await;
        sleep(Duration::from_secs(10)).await;
        let stall = number("Math.max(0, ...stalls)").await?;
        browser.press("/probe=o").await;
        let started = Instant::now();
        browser.press("n").await;
        browser
            .eval("when(() => document.getElementById('none') && location.search.endsWith('on'))")
            .await;
        let search = started.elapsed().as_secs_f64() * 1000.0;
        let mut delays = Vec::new();
        for (value, rows) in [("on", 1), ("off", 0)].into_iter().cycle().take(SAMPLES) {
            self.population
                .patch(kind, idle, "", json!({"metadata": {"labels": {"probe": value}}}))
                .await?;
            let started = Instant::now();
            browser
                .eval(&format!("when(() => document.querySelectorAll('tbody a').length == {rows})"))
                .await;
            delays.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        for samples in [&mut loads, &mut delays] {
            samples.sort_by(f64::total_cmp);
        }
        Ok(vec![
            ("releases under way", underway),
            ("list usable, median (ms)", loads[loads.len() / 2]),
            ("list usable, slowest (ms)", loads[loads.len() - 1]),
            ("browser's longest stall (ms)", stall),
            ("from a key to its result (ms)", search),
            ("from a change to the page, median (ms)", delays[SAMPLES / 2]),
            ("from a change to the page, slowest (ms)", delays[SAMPLES - 1]),
        ])
    }
}
