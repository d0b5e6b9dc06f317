//! One good and one bad release of `examples/traefik`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{describe, example};
use crate::{
    api::{self, Api},
    kit::{Load, Mark, kinds},
    wait,
};

/// These two repeat what the example says.
const APP: &str = "shop";
const HOST: &str = "shop.example.com";
const GOOD: &str = "example.com/shop:v2";
const BAD: &str = "example.com/shop:v3-fail";

const LONGEST_RELEASE: Duration = Duration::from_secs(120);
/// Long enough for Traefik to have reloaded.
const SETTLING_REQUESTS: usize = 150;
const SAMPLED_REQUESTS: usize = 50;

pub async fn run(api: Api) -> Result<()> {
    println!("\nApplying examples/traefik, then sending 50 requests a second through Traefik");
    for file in ["deployment", "ingress-route", "canary"] {
        for object in api::parse(&example(&format!("traefik/{file}"))?)? {
            api.apply("demo", &object).await?;
        }
    }
    wait::until("the Canary to be initialized", wait::TIMEOUT, async || {
        let canary = api.get(kinds::CANARY, APP).await?;
        ensure!(canary["status"]["phase"] == "Initialized", "its status is {}", canary["status"]);
        Ok(())
    })
    .await?;
    let demo = Demo { load: Load::start(HOST, &[]).await?, api, started: Instant::now() };

    demo.release("A good release", GOOD, "Succeeded").await?;
    demo.release("A bad release, which answers 500", BAD, "Failed").await?;

    let tally = demo.load.stop().await;
    println!("\n{} requests: {}", tally.total(), describe(&tally));
    ensure!(tally.served_by(BAD) > 0, "the bad release failed before it served a request");
    ensure!(
        tally.drops.is_empty(),
        "requests were dropped, starting with {:?}",
        tally.drops.first()
    );
    println!("v2 was promoted, v3-fail was rolled back, and no request was dropped.");
    Ok(())
}

struct Demo {
    api: Api,
    load: Load,
    started: Instant,
}

impl Demo {
    /// Follows a release to its end. Both of the demo's must leave [`GOOD`] serving everything.
    async fn release(&self, title: &str, image: &str, expected: &str) -> Result<()> {
        println!("\n{title}: kubectl set image deployment/{APP} app={image}");
        println!(
            "{:>5}  {:<12} {:<15} {:<14} requests since the line above",
            "time", "phase", "primary/canary", "failed checks"
        );
        let mut shown = self.view().await?;
        let mut mark = self.load.mark();
        self.api.set_image(kinds::DEPLOYMENT, APP, image).await?;

        let mut begun = false;
        wait::until(&format!("the release of {image} to end"), LONGEST_RELEASE, async || {
            let view = self.view().await?;
            if view != shown {
                mark = self.show(&view, mark);
                shown = view;
            }
            let at_rest = matches!(shown.phase.as_str(), "Initialized" | "Succeeded" | "Failed");
            begun |= !at_rest;
            // A rollback may still be moving traffic when the phase already says so.
            ensure!(begun && at_rest && shown.canary == 0, "the phase is {}", shown.phase);
            Ok(())
        })
        .await?;
        ensure!(
            shown.phase == expected,
            "the release of {image} ended as {}, not {expected}",
            shown.phase
        );

        self.load.next(SETTLING_REQUESTS).await;
        self.show(&shown, mark);
        let after = self.load.next(SAMPLED_REQUESTS).await;
        println!("Now: {}", describe(&after));
        ensure!(
            after.served_by(GOOD) == after.total(),
            "{GOOD} should serve everything now, but: {}",
            describe(&after)
        );
        Ok(())
    }

    async fn view(&self) -> Result<View> {
        let status = self.api.get(kinds::CANARY, APP).await?["status"].take();
        let route = self.api.get(kinds::TRAEFIK_SERVICE, APP).await?;
        Ok(View {
            phase: status["phase"].as_str().unwrap_or_default().to_owned(),
            failed_checks: status["failedChecks"].as_u64().unwrap_or_default(),
            primary: weight(&route, "primary"),
            canary: weight(&route, "canary"),
        })
    }

    /// Prints a line with the requests since `mark`, and returns the mark for the next.
    fn show(&self, view: &View, mark: Mark) -> Mark {
        let (tally, next) = (self.load.since(mark), self.load.mark());
        let View { phase, primary, canary, failed_checks } = view;
        let (seconds, split) = (self.started.elapsed().as_secs(), format!("{primary}/{canary}"));
        println!("{seconds:>4}s  {phase:<12} {split:<15} {failed_checks:<14} {}", describe(&tally));
        next
    }
}

#[derive(PartialEq)]
struct View {
    phase: String,
    primary: u64,
    canary: u64,
    failed_checks: u64,
}

fn weight(route: &Value, side: &str) -> u64 {
    let name = format!("{APP}-{side}");
    let mut services = route["spec"]["weighted"]["services"].as_array().into_iter().flatten();
    services.find(|it| it["name"] == name).and_then(|it| it["weight"].as_u64()).unwrap_or_default()
}
