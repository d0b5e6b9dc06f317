//! How long it takes from a change to the first write that answers it, by the API server's clock.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    population::{for_each, name},
    scenarios::Trial,
    workloads::{Workload, object},
};
use crate::{
    api::Kind,
    kit::{Answer, ApiRequest, AuditLog, kinds},
};

/// Slow enough for two cores to keep up with the pods that each change starts.
const PACE: Duration = Duration::from_millis(400);
/// The fewest for each kind of change, among 1,000 objects or more.
const SAMPLES: usize = 300;
/// Upstream takes ten seconds over each.
const PODS_DELETED: usize = 20;
const CREATION_WINDOW: Duration = Duration::from_secs(11);
const ABORTS_IN_A_CROWD: usize = 10;
const BETWEEN_THOSE: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(1800);
/// A write to a status or an event corrects nothing.
const CORRECTIVE: [&str; 5] = ["deployments", "replicasets", "services", "traefikservices", "pods"];

/// Reactions, in milliseconds.
#[derive(Default)]
struct Stops {
    images: Vec<f64>,
    aborts: Vec<f64>,
    verdicts: Vec<f64>,
}

/// An object, and when something happened to it.
type Stimulus = (usize, Timestamp);

impl Trial<'_> {
    pub fn is_about(&self, request: &ApiRequest, index: usize) -> bool {
        self.population.workload == Workload::Daemonset || request.name.starts_with(&name(index))
    }

    /// Takes away a Canary's route, a Rollout's selector, or a pod of the fleet.
    pub async fn damage(&self, index: usize) -> Result<()> {
        let home = self.population.home(index);
        match self.population.workload {
            Workload::Canary => home.delete(kinds::TRAEFIK_SERVICE, &name(index)).await,
            Workload::Rollout => {
                let selector =
                    json!({"spec": {"selector": {"rollouts-pod-template-hash": "damaged"}}});
                self.population.patch(kinds::SERVICE, index, "-stable", selector).await
            }
            Workload::Daemonset => {
                let pods = home.objects(kinds::POD).await?;
                let some = pods.list(&kube::api::ListParams::default().limit(1)).await?;
                let pod = some
                    .items
                    .first()
                    .and_then(|pod| pod.metadata.name.clone())
                    .context("no pod")?;
                pods.delete(&pod, &kube::api::DeleteParams::default().grace_period(0)).await?;
                Ok(())
            }
        }
    }

    /// In milliseconds, once each has been answered.
    pub async fn delays(&mut self, audit: &AuditLog, stimuli: &[Stimulus]) -> Result<Vec<f64>> {
        let started = Instant::now();
        loop {
            sleep(Duration::from_secs(1).max(started.elapsed() / 10)).await;
            self.contender.cpu()?;
            let mut writes = self.requests(audit);
            writes.retain(|it| {
                it.is_write() && it.code < 300 && CORRECTIVE.contains(&it.resource.as_str())
            });
            let delay = |(index, at): &Stimulus| {
                let answers =
                    writes.iter().filter(|it| it.received > *at && self.is_about(it, *index));
                Some(answers.map(|it| it.received).min()?.duration_since(*at).as_millis_f64())
            };
            if let Some(delays) = stimuli.iter().map(delay).collect() {
                return Ok(delays);
            }
            ensure!(
                started.elapsed() < PATIENCE,
                "{} left a change unanswered",
                self.contender.name
            );
        }
    }

    fn note_delays(&mut self, what: &str, mut delays: Vec<f64>) {
        delays.sort_by(f64::total_cmp);
        self.note(&format!("Reaction to {what}: samples"), delays.len() as f64);
        for (title, percent) in [("median", 50), ("p99", 99)] {
            let rank = (delays.len() * percent).div_ceil(100).saturating_sub(1);
            self.note(
                &format!("Reaction to {what}: {title} (ms)"),
                delays.get(rank).copied().unwrap_or_default(),
            );
        }
    }

    /// Each is timed from when the API server received the change, which is the last of `act`'s.
    async fn time(
        &mut self,
        indices: Vec<usize>,
        act: impl AsyncFn(&Self, usize) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let (audit, mut ends) = (AuditLog::from_now(self.folder)?, Vec::new());
        for index in indices {
            act(self, index).await?;
            ends.push((index, Timestamp::now()));
            sleep(PACE).await;
        }
        self.delays(&audit, &self.received(&audit, &ends)).await
    }

    fn received(&self, audit: &AuditLog, ends: &[Stimulus]) -> Vec<Stimulus> {
        let ours = audit.by("admin");
        let is_change = |it: &&ApiRequest| it.is_write() && it.resource != "pods/status";
        let received = |&(index, end): &Stimulus| {
            let changes = ours
                .iter()
                .filter(is_change)
                .filter(|it| it.received < end && self.is_about(it, index));
            (index, changes.map(|it| it.received).max().unwrap_or(end))
        };
        ends.iter().map(received).collect()
    }

    pub async fn reactions(&mut self) -> Result<()> {
        if self.population.workload == Workload::Daemonset {
            // Pods that an update has just made would count against `maxParallelPodCreation`.
            sleep(CREATION_WINDOW).await;
            // A fleet's pods have no names to tell one answer from the next.
            let mut delays = Vec::new();
            for _ in 0..PODS_DELETED {
                delays.extend(self.time(vec![0], Self::damage).await?);
            }
            self.note_delays("a deleted pod", delays);
            return Ok(());
        }
        let samples = SAMPLES.min(SAMPLES * self.population.count / 1000);
        let mut damaged = Vec::new();
        while damaged.len() < samples {
            damaged.extend(self.time(self.tenth(1).collect(), Self::damage).await?);
        }
        self.note_delays("a damaged route", damaged);

        let (tried, mut stops) = (self.tenth(2), Stops::default());
        self.hold(tried.clone()).await?;
        while stops.verdicts.len() < samples {
            self.start_and_stop(tried.clone(), &mut stops).await?;
        }
        self.note_delays("an image change", stops.images);
        if !stops.aborts.is_empty() {
            self.note_delays("an abort", stops.aborts);
        }
        self.note_delays("a failing verdict", stops.verdicts);
        // Other steps would start an aborted Rollout again.
        if self.population.workload == Workload::Canary {
            self.prepare(tried, |_| Workload::Canary.paced("60s")).await?;
        }
        Ok(())
    }

    /// Gives each a new image. Half are then aborted, and the others' checks fail.
    async fn start_and_stop(&mut self, tried: Range<usize>, stops: &mut Stops) -> Result<()> {
        let (mut judged, aborted): (Vec<usize>, Vec<usize>) =
            tried.clone().partition(|index| index % 2 == 0);
        let before = self.population.until_at_rest(tried.clone(), &BTreeMap::new()).await?;
        tried.clone().for_each(|it| self.hooks.answer(&format!("/{it}"), Answer::status(200)));
        let (tag, began) = (format!("tried{}", stops.images.len()), Instant::now());
        let deploy = async |trial: &Self, index| trial.population.deploy(index, &tag).await;
        stops.images.extend(self.time(tried.clone().collect(), deploy).await?);
        self.until_exposed(tried.clone(), began).await?;

        // Flagger has no abort, so there the verdict ends them all.
        if self.contender.is_penstock() || self.population.workload == Workload::Rollout {
            stops.aborts.extend(self.time(aborted, Self::abort).await?);
        } else {
            judged.extend(aborted);
        }
        stops.verdicts.extend(self.condemn(&judged).await?);
        self.population.until_at_rest(tried, &before).await.map(drop)
    }

    /// Aborts a few releases that have traffic, while a burst of others queues for the write rate.
    pub async fn aborts_in_a_crowd(&mut self) -> Result<()> {
        let (crowd, workload, first) =
            (self.batch(), self.population.workload, self.tenth(4).start);
        let stopped = first..first + ABORTS_IN_A_CROWD.min(self.tenth(4).len());
        self.hold(stopped.clone()).await?;
        let began = Instant::now();
        for_each(stopped.clone(), async |index| self.population.deploy(index, "held").await)
            .await?;
        self.until_exposed(stopped.clone(), began).await?;
        self.prepare(crowd.clone(), |_| workload.paced("10s")).await?;

        let (audit, before) = (AuditLog::from_now(self.folder)?, self.contender.cpu()?);
        let aborts = async {
            let mut ends = Vec::new();
            for index in stopped {
                sleep(BETWEEN_THOSE).await;
                self.abort(index).await?;
                ends.push((index, Timestamp::now()));
            }
            Ok(ends)
        };
        let (took, ends) = tokio::try_join!(self.release(crowd.clone(), "crowd"), aborts)?;
        let (used, what) = (self.contender.cpu()? - before, format!("{} releases", crowd.len()));
        self.note(&format!("{what} and some aborts: CPU (s)"), used.as_secs_f64());
        self.note(&format!("{what} and some aborts: time (s)"), took.as_secs_f64());
        let delays = self.delays(&audit, &self.received(&audit, &ends)).await?;
        self.note_delays(&format!("an abort among {what}"), delays);
        Ok(())
    }

    /// Has their next releases stay at the first step.
    async fn hold(&self, indices: Range<usize>) -> Result<()> {
        for_each(indices.clone(), async |index| self.give_template(index).await).await?;
        self.prepare(indices, |index| self.held(index)).await
    }

    /// The part of a spec that keeps it at its first step, with a check every ten seconds.
    fn held(&self, index: usize) -> Value {
        let url = self.hooks.url(&format!("/{index}"));
        if self.population.workload == Workload::Rollout {
            let analysis = json!({"templates": [{"templateName": name(index)}]});
            return json!({"strategy": {"canary": {"steps": [{"setWeight": 10}, {"analysis": analysis}]}}});
        }
        self.hooks.answer("/closed", Answer::status(403));
        let gate =
            json!({"name": "gate", "type": "confirm-promotion", "url": self.hooks.url("/closed")});
        json!({"analysis": {"interval": "10s", "maxWeight": 10, "webhooks": [{"name": "check", "url": url}, gate]}})
    }

    async fn give_template(&self, index: usize) -> Result<()> {
        if self.population.workload != Workload::Rollout {
            return Ok(());
        }
        let web = json!({"url": self.hooks.url(&format!("/{index}"))});
        let metric = json!({"name": "check", "interval": "10s", "count": 1000, "consecutiveErrorLimit": 0, "provider": {"web": web}});
        let template = object(
            Kind(kinds::ROLLOUT.0, "AnalysisTemplate"),
            &name(index),
            json!({"spec": {"metrics": [metric]}}),
        );
        self.population.home(index).apply("bench", &template).await.map(drop)
    }

    /// Waits until each has been checked once, and so has traffic.
    async fn until_exposed(&self, indices: Range<usize>, since: Instant) -> Result<()> {
        let checked = async || {
            let calls = self.hooks.all_calls();
            let is_checked = |index: usize| {
                calls.iter().any(|call| call.at > since && call.path == format!("/{index}"))
            };
            indices.clone().all(is_checked).then_some(()).context("some have not been")
        };
        crate::wait::until("each release to be checked", PATIENCE, checked).await
    }

    async fn abort(&self, index: usize) -> Result<()> {
        let (home, name) = (self.population.home(index), name(index));
        if self.population.workload == Workload::Rollout {
            let abort = Patch::Merge(json!({"status": {"abort": true}}));
            return home.patch_status(kinds::ROLLOUT, &name, &abort).await.map(drop);
        }
        let canary = home.get(kinds::CANARY, &name).await?;
        let command =
            format!("abort {}", canary["status"]["lastAppliedSpec"].as_str().unwrap_or_default());
        let patch = json!({"metadata": {"annotations": {"penstock.dev/command": command}}});
        self.population.patch(kinds::CANARY, index, "", patch).await
    }

    /// Has their checks fail from now on. Each is timed from the first call that gets that answer.
    async fn condemn(&mut self, indices: &[usize]) -> Result<Vec<f64>> {
        let audit = AuditLog::from_now(self.folder)?;
        indices
            .iter()
            .for_each(|index| self.hooks.answer(&format!("/{index}"), Answer::status(400)));
        let (instant, time) = (Instant::now(), Timestamp::now());
        let called = async || {
            let calls = self.hooks.all_calls();
            let first = |index: &usize| {
                let call = calls
                    .iter()
                    .find(|call| call.at > instant && call.path == format!("/{index}"))?;
                Some((*index, time + call.at.duration_since(instant)))
            };
            indices
                .iter()
                .map(first)
                .collect::<Option<Vec<Stimulus>>>()
                .context("some have not been")
        };
        let stimuli =
            crate::wait::until("each release to be checked again", PATIENCE, called).await?;
        self.delays(&audit, &stimuli).await
    }
}
