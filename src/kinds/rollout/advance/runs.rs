//! Waiting for verdicts: AnalysisRuns, Experiments and pauses.
//!
//! Only the run whose name is stored counts. One that was cancelled has lost its place, so its
//! verdict, which upstream's rules make Successful, can open nothing.

use std::time::Duration;

use super::{Advance, Halt};
use crate::api::argo::RunSummary;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::progress::PauseReason;
use crate::kinds::rollout::spec::{Role, Step};
use crate::object::{Event, EventType, Object};
use crate::routers::Extra;

pub fn is_finished(phase: &str) -> bool {
    matches!(phase, "Successful" | "Failed" | "Error" | "Inconclusive")
}

fn named<'a>(objects: &'a [Object], name: &str) -> Option<&'a Object> {
    objects.iter().find(|object| object.name() == name)
}

/// `base`, or else the first of `base<separator>1` and so on that is not taken.
fn free_name(base: String, separator: char, taken: &[Object]) -> String {
    let numbered = (1..=taken.len()).map(|number| format!("{base}{separator}{number}"));
    std::iter::once(base.clone())
        .chain(numbered)
        .find(|name| named(taken, name).is_none())
        .unwrap_or(base)
}

impl Role {
    /// Its value of the label `rollout-type`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Step(_) => "Step",
            Self::Background => "Background",
            Self::PrePromotion => "PrePromotion",
            Self::PostPromotion => "PostPromotion",
            Self::Guard => "Guard",
        }
    }
}

impl Advance<'_, '_> {
    /// Copies each run's phase into the status.
    pub(super) fn follow_runs(&mut self) {
        for (role, summary) in &mut self.progress.runs {
            let Some(run) = named(&self.snapshot.runs, &summary.name) else { continue };
            let phase = run.text("/status/phase");
            if phase != summary.status && !phase.is_empty() {
                let (kind, reason) = match phase {
                    "Successful" => (EventType::Normal, "AnalysisRunSuccessful"),
                    "Failed" => (EventType::Warning, "AnalysisRunFailed"),
                    "Error" => (EventType::Warning, "AnalysisRunError"),
                    "Inconclusive" => (EventType::Warning, "AnalysisRunInconclusive"),
                    _ => (EventType::Normal, "AnalysisRunRunning"),
                };
                let message = format!(
                    "{} Analysis Run '{}' Status New: '{phase}' Previous: '{}'",
                    role.label(),
                    summary.name,
                    summary.status
                );
                self.pass.events.push(Event::new(kind, reason, &message));
            }
            (summary.status, summary.message) =
                (phase.to_owned(), run.at("/status/message").as_str().map(str::to_owned));
        }
    }

    fn base_name(&self) -> String {
        format!("{}-{}", self.snapshot.current.name(), self.snapshot.revision)
    }

    /// Starts an analysis if need be. True if it passed, and false if it has aborted the update.
    pub(super) fn analysed(&mut self, role: Role) -> Result<bool, Halt> {
        if self.progress.runs.get(&role).is_some_and(|run| run.status == "Successful") {
            self.discard_if_stray(role);
        }
        if !self.progress.runs.contains_key(&role) {
            self.unless_paused()?;
            self.is_aimed(role).map_err(Halt::Stalled)?;
        }
        let suffix = match role {
            Role::Step(index) => format!("-{index}"),
            Role::Background => String::new(),
            Role::PrePromotion => "-pre".to_owned(),
            Role::PostPromotion => "-post".to_owned(),
            Role::Guard => "-guard".to_owned(),
        };
        let name = free_name(self.base_name() + &suffix, '.', &self.snapshot.runs);
        let run = self
            .progress
            .runs
            .entry(role)
            .or_insert(RunSummary { name, ..RunSummary::default() })
            .clone();
        let what = format!("AnalysisRun {}", run.name);
        self.verdict(&run.status, run.message, &what, PauseReason::InconclusiveAnalysisRun)
    }

    /// Like `analysed`, for the experiment of the current step.
    pub(super) fn experimented(&mut self) -> Result<bool, Halt> {
        let name = match self.progress.experiment.clone() {
            Some(name) => name,
            None => {
                self.unless_held()?;
                let name = free_name(
                    format!("{}-{}", self.base_name(), self.progress.step()),
                    '-',
                    &self.snapshot.experiments,
                );
                self.say("ExperimentCreated", &format!("Created Experiment '{name}'"));
                self.progress.experiment.insert(name).clone()
            }
        };
        let live = named(&self.snapshot.experiments, &name);
        let message = live.and_then(|live| live.at("/status/message").as_str()).map(str::to_owned);
        let phase = live.map_or("", |live| live.text("/status/phase"));
        self.verdict(
            phase,
            message,
            &format!("Experiment {name}"),
            PauseReason::InconclusiveExperiment,
        )
    }

    fn verdict(
        &mut self,
        phase: &str,
        message: Option<String>,
        what: &str,
        unsure: PauseReason,
    ) -> Result<bool, Halt> {
        match phase {
            "Successful" => Ok(true),
            "Failed" | "Error" => {
                self.abort(Some(
                    message
                        .filter(|message| !message.is_empty())
                        .unwrap_or_else(|| format!("{what} ended {phase}")),
                ));
                Ok(false)
            }
            "Inconclusive" => {
                self.pause(unsure);
                Err(Halt::Waiting(Wait::new(
                    WaitReason::Pause,
                    format!("a promote or an abort, since {what} was inconclusive"),
                )))
            }
            _ => {
                let news = message
                    .filter(|message| !message.is_empty())
                    .map(|message| format!(". It says: {message}"))
                    .unwrap_or_default();
                Err(Halt::Waiting(Wait::new(
                    WaitReason::Checks,
                    format!("the verdict of {what}{news}"),
                )))
            }
        }
    }

    /// Pauses for a time, or until a promote.
    pub(super) fn sit_out(
        &mut self,
        reason: PauseReason,
        duration: Option<Duration>,
    ) -> Result<(), Halt> {
        let since = self.pause(reason).since;
        match duration.map(|duration| since + duration) {
            Some(end) if self.pass.reached(end) => Ok(()),
            Some(end) => Err(Halt::Waiting(
                Wait::new(WaitReason::Pause, "the end of the pause, or a promote").until(end),
            )),
            None => Err(Halt::Waiting(Wait::new(
                WaitReason::Pause,
                format!("a promote: penstock promote rollout/{}", self.snapshot.owner.name()),
            ))),
        }
    }

    /// The running experiment's weighted Services. Each has weight once its pods are available.
    pub(super) fn experiment_backends(&self) -> Vec<Extra> {
        let live = self
            .progress
            .experiment
            .as_deref()
            .and_then(|name| named(&self.snapshot.experiments, name));
        let running = live.filter(|live| {
            !is_finished(live.text("/status/phase")) && live.at("/spec/terminate") != true
        });
        let (Some(live), Some(step)) =
            (running, self.spec.steps().get(self.progress.step()).and_then(Step::experiment))
        else {
            return Vec::new();
        };
        let backends = step.templates.iter().filter_map(|template| {
            let status = live
                .list("/status/templateStatuses")
                .iter()
                .find(|status| status["name"] == *template.name)?;
            let service = status["serviceName"].as_str()?;
            let has_it =
                self.routing().extras.iter().any(|it| it.service == service && it.weight > 0);
            let needed = if has_it { 1 } else { template.replicas.unwrap_or(1).max(1) };
            let is_up = status["availableReplicas"].as_i64() >= Some(needed.into());
            let hash = status["podTemplateHash"].as_str()?.to_owned();
            let weight = template.weight?.try_into().ok()?;
            Some(Extra {
                service: service.to_owned(),
                hash,
                weight: if is_up && (has_it || !self.is_barred()) { weight } else { 0 },
            })
        });
        backends.collect()
    }
}
