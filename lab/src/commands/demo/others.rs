//! A Rollout's good release under load, and an ExtendedDaemonSet's bad one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{
    app::{App, app},
    describe,
};
use crate::{
    api::Api,
    kit::{Webhooks, kinds},
    wait,
};

const ROLLOUT: App = app("demo", "catalog", kinds::ROLLOUT, &[]);
const FLEET: App = app("demo", "log-agent", kinds::EDS, &[]);
const LONGEST_RELEASE: Duration = Duration::from_secs(240);

pub async fn run(api: &Api) -> Result<()> {
    let hooks = Webhooks::start().await;
    let (first_rollout, first_fleet) =
        tokio::try_join!(ROLLOUT.install(api, &hooks), FLEET.install(api, &hooks))?;

    println!("\nA Rollout, whose new version is compared with the old one under load");
    let load = ROLLOUT.load().await?;
    let share = |status: &Value| {
        let weight = status["canary"]["weights"]["canary"]["weight"].as_u64();
        format!("{}% to the canary", weight.unwrap_or_default())
    };
    release(api, &ROLLOUT, ("v2", first_rollout), "Succeeded", share).await?;
    let tally = load.stop().await;
    println!("{} requests: {}", tally.total(), describe(&tally));
    ensure!(tally.drops.is_empty(), "requests were dropped, first {:?}", tally.drops.first());

    println!("\nAn ExtendedDaemonSet, whose new version crashes on its canary node");
    let nodes = |status: &Value| {
        let tried = status["canary"]["nodes"].as_array().map_or(0, Vec::len);
        format!("canary on {tried} of {} nodes", status["desired"])
    };
    release(api, &FLEET, ("v2-crash", first_fleet), "Failed", nodes).await?;
    println!("The Rollout was promoted, and the crashing agent went no further.");
    Ok(())
}

/// Follows the release of a tag, which comes after the release of that number.
async fn release(
    api: &Api,
    app: &App,
    (tag, after): (&str, u64),
    expected: &str,
    reach: impl Fn(&Value) -> String,
) -> Result<()> {
    let (image, started, mut shown) = (app.deploy(api, tag).await?, Instant::now(), String::new());
    let latest =
        wait::until(&format!("the release of {image} to end"), LONGEST_RELEASE, async || {
            let mut status = api.get(app.kind, app.name).await?["status"].take();
            let latest = status["history"]["latest"].take();
            ensure!(latest["number"].as_u64() > Some(after), "it has not begun");
            let phase = status["phase"].as_str().or(status["state"].as_str()).unwrap_or_default();
            let line = format!("{phase:<14} {}", reach(&status));
            if line != shown {
                println!("{:>4}s  {line}", started.elapsed().as_secs());
                shown = line;
            }
            ensure!(!latest["ended"].is_null(), "it waits for {}", status["waitingFor"]["message"]);
            Ok(latest)
        })
        .await?;
    latest["cause"].as_str().inspect(|cause| println!("Cause: {cause}"));
    ensure!(latest["result"] == expected, "{image} ended as {}, not {expected}", latest["result"]);
    Ok(())
}
