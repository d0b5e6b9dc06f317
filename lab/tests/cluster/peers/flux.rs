//! `examples/flux`, under Flux's own controllers.

use std::time::Duration;

use futures::join;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Git, Kind, Namespace, Upstream, has_condition};
use serde_json::json;

use super::pushes::{CANARY_APP, PATIENCE, ROLLOUT_APP, Site, Tool, Verdict, image};
use crate::cli::says;
use crate::shop::{condition, has_own_cluster};

const REPOSITORY: Kind = Kind("source.toolkit.fluxcd.io/v1", "GitRepository");
const KUSTOMIZATION: Kind = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
const HELM_RELEASE: Kind = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease");

struct Flux {
    home: Namespace,
    _controllers: Vec<Upstream>,
}

impl Flux {
    async fn start(with_helm: bool) -> Self {
        super::install_crds();
        let home = Namespace::named("flux-system").await;
        let start = |name: &str, more: &str| {
            let arguments = format!(
                "--metrics-addr=127.0.0.1:{{port}} --health-addr=127.0.0.1:{{port}} {more}"
            );
            Upstream::start(
                &format!("PENSTOCK_LAB_{name}_CONTROLLER"),
                home.name(),
                &arguments,
                &[],
            )
        };
        let storage = "--storage-path={state} --storage-addr=127.0.0.1:9790 --storage-adv-addr=127.0.0.1:9790";
        let mut controllers = vec![start("SOURCE", storage), start("KUSTOMIZE", "")];
        controllers.extend(with_helm.then(|| start("HELM", "")));
        Self { home, _controllers: controllers }
    }

    async fn reconcile(&self, kind: Kind<'_>, name: &str) {
        let request = json!({"reconcile.fluxcd.io/requestedAt": jiff::Timestamp::now()});
        self.home.patch(kind, name, json!({"metadata": {"annotations": request}})).await;
    }
}

impl Tool for Flux {
    fn retag(&self, git: &Git, from: &str, to: &str) {
        for app in ["canary", "rollout"] {
            let file = format!("examples/flux/{app}/kustomization.yaml");
            git.replace(&file, &format!("newTag: {from}\n"), &format!("newTag: {to}\n"));
        }
    }

    async fn fetch(&self) {
        self.reconcile(REPOSITORY, "penstock").await;
    }

    async fn apply_again(&self, app: &str) {
        self.reconcile(KUSTOMIZATION, app).await;
    }

    async fn verdict(&self, app: &str, commit: &str) -> Verdict {
        let status = self.home.get(KUSTOMIZATION, app).await["status"].take();
        let is_about = |field: &str| status[field].as_str().is_some_and(|it| it.ends_with(commit));
        match condition(&status, "Ready")["reason"].as_str() {
            // It is set only once the health checks have passed, and stays through later runs.
            _ if is_about("lastAppliedRevision") => Verdict::Ready,
            Some("HealthCheckFailed") if is_about("lastAttemptedRevision") => Verdict::Failed,
            _ => Verdict::Pending,
        }
    }

    async fn decide(&self, site: &Site, is_good: bool) {
        says(&site.staging, if is_good { "promote ro/shop" } else { "abort ro/shop" }, 0, &[])
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Flux's controllers"]
async fn the_example_takes_fifty_pushes() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    let flux = Flux::start(true).await;
    let site = Site::new(&flux.home).await;
    let first = site.git.commit().await;
    for file in ["examples/flux/penstock.yaml", "examples/flux/apps.yaml"] {
        site.apply(&flux.home, file).await;
    }
    site.push_fifty(&flux, &first).await;
    for (kind, name) in [
        (HELM_RELEASE, "penstock"),
        (KUSTOMIZATION, "shop-canary"),
        (KUSTOMIZATION, "shop-rollout"),
    ] {
        let is_ready = async || has_condition(&flux.home.get(kind, name).await, "Ready");
        flux.home.wait_within(PATIENCE, name, is_ready).await;
    }
    let events = site.prod.events(CANARY, "shop").await;
    assert!(events.iter().all(|it| !it.message.contains("keeps undoing")), "{events:?}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Flux's controllers"]
async fn an_undo_starts_no_fight_and_a_revert_needs_no_steps() {
    if !has_own_cluster(&[]) {
        return;
    }
    let flux = Flux::start(false).await;
    let site = Site::new(&flux.home).await;
    let first = site.git.commit().await;
    let spec = json!({"url": site.git.url, "ref": {"branch": "main"}, "interval": "1h"});
    let metadata = json!({"name": "penstock"});
    let repository = json!({"apiVersion": REPOSITORY.0, "kind": REPOSITORY.1, "metadata": metadata, "spec": spec});
    flux.home.apply(&repository).await;
    site.apply(&flux.home, "examples/flux/apps.yaml").await;
    for app in [CANARY_APP, ROLLOUT_APP] {
        let is_ready = async || flux.verdict(app, &first).await == Verdict::Ready;
        site.prod.wait_within(PATIENCE, app, is_ready).await;
    }
    let loads = site.loads().await;
    // A Rollout's steps wait for a person, so one that is not given a promote has skipped them.
    let push = async |from: &str, to: &str, has_steps: bool| {
        flux.retag(&site.git, from, to);
        let (commit, image) = (site.git.commit().await, image(to));
        flux.fetch().await;
        let person = async {
            if has_steps {
                site.paused_on(&image).await;
                flux.decide(&site, true).await;
            }
        };
        let follows = |app| site.follows(&flux, app, &commit, &image, Verdict::Ready);
        join!(follows(CANARY_APP), follows(ROLLOUT_APP), person);
    };
    let serve = async |tag: &str| {
        for load in &loads {
            let is_whole = async || load.next(100).await.served_by(&image(tag)) == 100;
            site.prod.wait_for(tag, is_whole).await;
        }
    };
    push("v1", "v2", true).await;

    let said = ["stays live until Flux applies a change from Git"];
    join!(
        says(&site.prod, "undo canary/shop", 0, &said),
        says(&site.staging, "undo ro/shop", 0, &said)
    );
    serve("v1").await;
    let (marks, rollout) =
        (loads.each_ref().map(|it| it.mark()), site.staging.get(ROLLOUT, "shop").await);
    for app in [CANARY_APP, ROLLOUT_APP].repeat(3) {
        flux.apply_again(app).await;
        tokio::time::sleep(Duration::from_secs(3)).await;
    }
    for (load, mark) in loads.iter().zip(marks) {
        assert_eq!(load.since(mark).served_by(&image("v2")), 0);
    }
    let after = site.staging.get(ROLLOUT, "shop").await;
    assert_eq!(after["metadata"]["generation"], rollout["metadata"]["generation"]);
    for app in [CANARY_APP, ROLLOUT_APP] {
        assert_eq!(site.truth(app, &image("v2")).await, Verdict::Failed, "{app}");
    }

    push("v2", "v1", false).await;
    push("v1", "v3", true).await;
    let analyses = async || {
        let events = site.prod.events(CANARY, "shop").await;
        events.iter().filter(|it| it.message.contains("Starting canary analysis")).count()
    };
    let before = analyses().await;
    push("v3", "v1", false).await;
    assert_eq!(analyses().await, before);
    serve("v1").await;
    for load in loads {
        let tally = load.stop().await;
        println!("{} of {} requests dropped", tally.drops.len(), tally.total());
        tally.assert_no_drops();
    }
}
