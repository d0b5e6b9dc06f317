//! How long it takes from a change to the first write that answers it, by the API server's clock.

use std::{collections::BTreeMap, time::Duration};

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
const PATIENCE: Duration = Duration::from_secs(1800);
/// A write to a status or an event corrects nothing.
const CORRECTIVE: [&str; 5] = ["deployments", "replicasets", "services", "traefikservices", "pods"];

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
        let started = tokio::time::Instant::now();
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
        what: &str,
        indices: Vec<usize>,
        act: impl AsyncFn(&Self, usize) -> Result<()>,
    ) -> Result<()> {
        let (audit, mut ends) = (AuditLog::from_now(self.folder)?, Vec::new());
        for index in indices {
            act(self, index).await?;
            ends.push((index, Timestamp::now()));
            sleep(PACE).await;
            // A fleet's pods have no names to tell one answer from the next.
            if self.population.workload == Workload::Daemonset {
                self.delays(&audit, &self.received(&audit, &ends)).await?;
            }
        }
        let delays = self.delays(&audit, &self.received(&audit, &ends)).await?;
        self.note_delays(what, delays);
        Ok(())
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
            return self.time("a deleted pod", vec![0; 10], Self::damage).await;
        }
        self.time("a damaged route", self.tenth(1).collect(), Self::damage).await?;

        let tried = self.tenth(2);
        let (mut judged, aborted): (Vec<usize>, Vec<usize>) =
            tried.clone().partition(|index| index % 2 == 0);
        let before = self.population.until_at_rest(tried.clone(), &BTreeMap::new()).await?;
        for_each(tried.clone(), async |index| self.give_template(index).await).await?;
        self.prepare(tried.clone(), |index| self.held(index)).await?;
        let deploy = async |trial: &Self, index| trial.population.deploy(index, "tried").await;
        self.time("an image change", tried.clone().collect(), deploy).await?;
        self.until_exposed(tried.clone()).await?;

        // Flagger has no abort, so there the verdict ends them all.
        if self.contender.is_penstock() || self.population.workload == Workload::Rollout {
            self.time("an abort", aborted, Self::abort).await?;
        } else {
            judged.extend(aborted);
        }
        let delays = self.condemn(&judged).await?;
        self.note_delays("a failing verdict", delays);
        self.population.until_at_rest(tried.clone(), &before).await?;
        // Other steps would start an aborted Rollout again.
        if self.population.workload == Workload::Canary {
            self.prepare(tried, |_| Workload::Canary.paced("60s")).await?;
        }
        Ok(())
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
    async fn until_exposed(&self, indices: std::ops::Range<usize>) -> Result<()> {
        let checked = async || {
            let calls = self.hooks.all_calls();
            let is_checked =
                |index: usize| calls.iter().any(|call| call.path == format!("/{index}"));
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
        let (instant, time) = (std::time::Instant::now(), Timestamp::now());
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
