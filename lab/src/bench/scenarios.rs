//! One contender's turn.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::sleep;

use super::{
    Measure,
    contender::Contender,
    population::{Population, for_each, name},
    report::Report,
    workloads::{STEPS, Workload},
};
use crate::{
    http,
    kit::{ApiRequest, AuditLog, Webhooks},
    sandbox::RunFolder,
};

/// As long as the interval of an idle Canary.
const REST: Duration = Duration::from_secs(60);
/// The shortest that Flagger allows.
const INTERVAL: Duration = Duration::from_secs(10);
const DRAIN_DELAY: Duration = Duration::from_secs(15);
const SCALE_DOWN_DELAY: Duration = Duration::from_secs(30);
const UNRELATED: usize = 20_000;
const BURST: usize = 100;
const STARTS: usize = 9;
const SOAK: usize = 2000;

pub struct Trial<'a> {
    pub folder: &'a RunFolder,
    pub population: &'a Population,
    pub contender: &'a mut Contender,
    pub hooks: Webhooks,
    /// Each turn has objects and image tags of its own.
    pub turn: usize,
    report: &'a mut Report,
}

impl<'a> Trial<'a> {
    pub async fn new(
        folder: &'a RunFolder,
        population: &'a Population,
        contender: &'a mut Contender,
        turn: usize,
        report: &'a mut Report,
    ) -> Self {
        Self { folder, population, contender, hooks: Webhooks::start().await, turn, report }
    }

    pub async fn run(&mut self, measures: &[Measure]) -> Result<()> {
        eprintln!("Letting {} bring everything to rest", self.contender.name);
        self.contender.start(self.contender.haste(self.population.workload))?;
        self.population.until_at_rest(0..self.population.count, &BTreeMap::new()).await?;
        self.until_it_writes_nothing().await?;
        if self.turn == 0 {
            let peak = self.contender.memory("VmHWM")?;
            self.note("Peak memory in the first deployment (MiB)", peak);
        }
        self.start_afresh().await?;
        for measure in measures {
            match measure {
                Measure::Rest => self.rest().await?,
                Measure::Burst => self.burst().await?,
                Measure::Single if self.population.workload != Workload::Daemonset => {
                    self.single().await?
                }
                Measure::Reaction => self.reactions().await?,
                Measure::Crowd
                    if self.contender.is_penstock()
                        && self.population.workload != Workload::Daemonset =>
                {
                    self.aborts_in_a_crowd().await?
                }
                Measure::Single
                | Measure::Crowd
                | Measure::Unrelated
                | Measure::Soak
                | Measure::Dashboard
                | Measure::Shards => {}
            }
        }
        let peak = self.contender.memory("VmHWM")?;
        self.note("Peak memory (MiB)", peak);
        Ok(())
    }

    /// What is measured of Penstock alone.
    pub async fn run_last(
        &mut self,
        measures: &[Measure],
        baseline: Option<PathBuf>,
    ) -> Result<()> {
        if let Some(baseline) = baseline {
            self.memory_against(baseline).await?;
        }
        if measures.contains(&Measure::Shards) && self.population.workload != Workload::Daemonset {
            self.shards().await?;
        }
        if measures.contains(&Measure::Soak) && self.population.workload != Workload::Daemonset {
            self.soak().await?;
        }
        if measures.contains(&Measure::Dashboard) {
            self.dashboard().await?;
        }
        if measures.contains(&Measure::Unrelated) {
            self.contender.start(&[])?;
            self.until_it_writes_nothing().await?;
            let before = self.contender.memory("VmRSS")?;
            self.population.add_unrelated(UNRELATED).await?;
            sleep(Duration::from_secs(5)).await;
            let after = self.contender.memory("VmRSS")?;
            self.note(
                "Memory added by 20,000 unrelated objects (%)",
                100.0 * (after / before - 1.0),
            );
        }
        Ok(())
    }

    /// The two take turns, and the heap is counted apart, since it varies from start to start.
    async fn memory_against(&mut self, mut other: PathBuf) -> Result<()> {
        const PARTS: [(&str, &str); 2] = [("Code", "RssFile"), ("Heap", "RssAnon")];
        let mut samples: [[Vec<f64>; 2]; 2] = Default::default();
        for turn in 0..2 * STARTS {
            self.contender.start(&[])?;
            self.until_it_writes_nothing().await?;
            for (sizes, (_, field)) in samples.iter_mut().zip(PARTS) {
                sizes[turn % 2].push(self.contender.memory(field)?);
            }
            std::mem::swap(&mut self.contender.binary, &mut other);
        }
        for (sizes, (part, _)) in samples.into_iter().zip(PARTS) {
            eprintln!("  {part} of this binary, and of the baseline (MiB): {sizes:.2?}");
            let [own, baseline] = sizes.map(|mut sizes| {
                sizes.sort_by(f64::total_cmp);
                sizes[STARTS / 2]
            });
            self.note(&format!("{part} in memory, above the baseline's (MiB)"), own - baseline);
        }
        Ok(())
    }

    pub fn note(&mut self, measure: &str, figure: f64) {
        self.report.note(self.contender.name, measure, figure);
    }

    /// Its requests, less those for Leases and watches.
    pub fn requests(&self, audit: &AuditLog) -> Vec<ApiRequest> {
        audit.by(self.contender.name).into_iter().filter(|request| !request.is_watch()).collect()
    }

    /// The `part`-th tenth of the objects, in the half that is this turn's.
    pub fn tenth(&self, part: usize) -> Range<usize> {
        let size = self.population.count / 10;
        let start = (self.turn % 2 * 5 + part) * size;
        start..start + size.max(1)
    }

    /// The objects that are released at once.
    pub fn batch(&self) -> Range<usize> {
        let start = self.tenth(0).start;
        let count = self.population.count;
        start..start + (count * 4 / 10).clamp(1, BURST).max(count / 10)
    }

    /// Or gives up after five minutes, since upstream may write at rest.
    pub async fn until_it_writes_nothing(&mut self) -> Result<()> {
        let is_flagger =
            !self.contender.is_penstock() && self.population.workload == Workload::Canary;
        let is_busy = |it: &ApiRequest| match self.population.workload {
            Workload::Daemonset if !self.contender.is_penstock() => {
                it.is_write() && it.resource == "pods"
            }
            _ => it.is_write() || !is_flagger,
        };
        for _ in 0..30 {
            let audit = AuditLog::from_now(self.folder)?;
            sleep(INTERVAL).await;
            if !self.requests(&audit).iter().any(is_busy) {
                break;
            }
        }
        Ok(())
    }

    /// It is ready once it has repaired what was damaged while it was away.
    async fn start_afresh(&mut self) -> Result<()> {
        self.contender.stop();
        let count = self.population.count;
        let mut damaged: Vec<usize> = (1..=10).map(|part| (part * count / 10).max(1) - 1).collect();
        damaged.dedup();
        for index in &damaged {
            self.damage(*index).await?;
        }
        let (audit, started) = (AuditLog::from_now(self.folder)?, Timestamp::now());
        self.contender.start(&[])?;
        let stimuli: Vec<_> = damaged.iter().map(|index| (*index, started)).collect();
        let slowest = self.delays(&audit, &stimuli).await?.into_iter().fold(0.0, f64::max);
        self.note("From start to ready (s)", slowest / 1000.0);
        self.until_it_writes_nothing().await?;
        let is_repair = |it: &ApiRequest| damaged.iter().any(|index| self.is_about(it, *index));
        let writes = self.requests(&audit).into_iter().filter(|it| it.is_write() && !is_repair(it));
        self.note("Other writes on starting", writes.count() as f64);
        let used = self.contender.cpu()?;
        self.note("CPU for starting (s)", used.as_secs_f64());
        Ok(())
    }

    async fn rest(&mut self) -> Result<()> {
        let (audit, before) = (AuditLog::from_now(self.folder)?, self.contender.cpu()?);
        sleep(REST).await;
        let (used, memory) = (self.contender.cpu()? - before, self.contender.memory("VmRSS")?);
        self.note("Requests in a minute at rest", self.requests(&audit).len() as f64);
        self.note("CPU at rest (millicores)", 1000.0 * used.div_duration_f64(REST));
        self.note("Memory at rest (MiB)", memory);
        self.scrape().await
    }

    /// It counts towards the peak, as it does in any cluster with a Prometheus.
    async fn scrape(&mut self) -> Result<()> {
        let before = self.contender.cpu()?;
        let size = http::get("http://127.0.0.1:18080/metrics").await?.len();
        let used = self.contender.cpu()? - before;
        self.note("One scrape: CPU (s)", used.as_secs_f64());
        self.note("One scrape: size (MiB)", size as f64 / f64::from(1 << 20));
        Ok(())
    }

    pub async fn prepare(
        &self,
        indices: Range<usize>,
        spec: impl Fn(usize) -> serde_json::Value,
    ) -> Result<()> {
        for_each(indices, async |index| self.population.edit(index, spec(index)).await).await?;
        // Flagger takes up a new interval at its next round.
        sleep(if self.contender.is_penstock() { INTERVAL / 5 } else { INTERVAL * 3 / 2 }).await;
        Ok(())
    }

    /// Returns how long it took.
    pub async fn release(&self, indices: Range<usize>, tag: &str) -> Result<Duration> {
        let before = self.population.until_at_rest(indices.clone(), &BTreeMap::new()).await?;
        let started = Instant::now();
        for_each(indices.clone(), async |index| self.population.deploy(index, tag).await).await?;
        self.population.until_at_rest(indices.clone(), &before).await?;
        let (took, workload) = (started.elapsed(), self.population.workload);
        // One that is rolled back costs less, and would flatter the figures.
        for_each(indices, async |index| {
            let object = self.population.home(index).get(workload.kind(), &name(index)).await?;
            ensure!(!workload.has_failed(&object), "{} failed: {}", name(index), object["status"]);
            Ok(())
        })
        .await?;
        Ok(took)
    }

    async fn burst(&mut self) -> Result<()> {
        let (indices, workload) = (self.batch(), self.population.workload);
        self.prepare(indices.clone(), |_| workload.paced("10s")).await?;
        let (audit, before) = (AuditLog::from_now(self.folder)?, self.contender.cpu()?);
        let took = self.release(indices.clone(), &format!("burst{}", self.turn)).await?;
        let (used, requests) = (self.contender.cpu()? - before, self.requests(&audit));
        let mut by_second: BTreeMap<i64, u32> = BTreeMap::new();
        requests.iter().for_each(|it| *by_second.entry(it.received.as_second()).or_default() += 1);
        let what = match workload {
            Workload::Daemonset => "A fleet's update".to_owned(),
            _ => format!("{} releases at once", indices.len()),
        };
        self.note(&format!("{what}: CPU (s)"), used.as_secs_f64());
        self.note(&format!("{what}: time (s)"), took.as_secs_f64());
        self.note(&format!("{what}: requests"), requests.len() as f64);
        self.note(
            &format!("{what}: most requests in a second"),
            by_second.into_values().max().unwrap_or(0).into(),
        );
        self.prepare(indices, |_| workload.paced("60s")).await
    }

    async fn single(&mut self) -> Result<()> {
        let (index, workload) = (self.population.loner(self.turn), self.population.workload);
        self.prepare(index..index + 1, |_| workload.paced("10s")).await?;
        let audit = AuditLog::from_now(self.folder)?;
        let took = self.release(index..index + 1, "single").await?;
        sleep(Duration::from_secs(1)).await;
        let home = self.population.home(index);
        let mut by_resource: BTreeMap<String, u32> = BTreeMap::new();
        for request in
            self.requests(&audit).into_iter().filter(|it| it.namespace == home.namespace())
        {
            *by_resource.entry(format!("{} {}", request.verb, request.resource)).or_default() += 1;
        }
        eprintln!("  {}", json!(by_resource));
        self.note("One five-step release: requests", by_resource.into_values().sum::<u32>().into());
        let ending = match workload {
            Workload::Rollout => SCALE_DOWN_DELAY,
            _ if self.contender.is_penstock() => DRAIN_DELAY,
            _ => Duration::ZERO,
        };
        let beyond = took.as_secs_f64() - (INTERVAL * STEPS as u32 + ending).as_secs_f64();
        self.note("One five-step release: beyond its intervals and drain (s)", beyond);
        Ok(())
    }

    async fn soak(&mut self) -> Result<()> {
        self.contender.start(&["--drain-delay=1s"])?;
        let indices = self.batch();
        self.prepare(indices.clone(), |_| self.population.workload.brief()).await?;
        let rounds = SOAK.div_ceil(indices.len());
        for round in 1..=rounds {
            self.release(indices.clone(), &format!("soak{round}")).await?;
            if (4 * round) % rounds < 4 {
                let memory = self.contender.memory("VmRSS")?;
                self.note(
                    &format!("Memory after {} releases (MiB)", round * indices.len()),
                    memory,
                );
            }
        }
        Ok(())
    }
}
