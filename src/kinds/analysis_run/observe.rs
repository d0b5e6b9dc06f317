//! Reading a run, its Secrets and its Jobs.

use super::AnalysisRuns;
use super::job::{self, Job};
use crate::analysis::runs::{self, Arguments, Metric, Provider};
use crate::api::argo::{AnalysisRunSpec, AnalysisRunStatus};
use crate::base::{Budget, Refusal, Time, text};
use crate::http::{Condition, Conditions, Endpoint, Shape};
use crate::object::kind::ROLLOUT;
use crate::object::{Cluster, Key, Object, Obstacle};

pub struct Observed {
    pub run: Object,
    pub status: AnalysisRunStatus,
    /// The error is the run's message. A finished run has no tasks.
    pub tasks: Result<Vec<Task>, String>,
    pub jobs: Vec<Job>,
    /// Its owner, which is read only for a comparison.
    pub rollout: Option<Object>,
    /// What reading the spec has left.
    pub budget: Budget,
}

/// A metric, and all that it takes to measure it.
pub struct Task {
    /// With Secrets' values masked, so that any of it may be shown.
    pub metric: Metric,
    /// With them in place. It is never shown.
    pub revealed: Metric,
    pub secrets: Vec<String>,
    /// None for a Job, and in a run that is told to stop.
    pub server: Option<Result<Endpoint, Refusal>>,
}

impl Task {
    pub fn is_comparison(&self) -> bool {
        matches!(self.metric.provider, Provider::Comparison(..))
    }

    pub fn conditions(&self, shape: Shape, now: Time) -> Conditions {
        if let Some(own) =
            self.revealed.provider.over_http().and_then(|(_, query)| query.conditions())
        {
            let [success, failure] =
                own.map(|it| Some(Condition { revealed: it.clone(), shown: it }));
            return Conditions { success, failure, shape, now };
        }
        let both = |of: fn(&Metric) -> &Option<String>| {
            Some(Condition {
                revealed: of(&self.revealed).clone()?,
                shown: of(&self.metric).clone()?,
            })
        };
        Conditions {
            success: both(|metric| &metric.success_condition),
            failure: both(|metric| &metric.failure_condition),
            shape,
            now,
        }
    }

    /// Words from outside, fit for a status.
    pub fn shown(&self, words: &str) -> String {
        const LONGEST: usize = 1000;
        if words.is_empty() {
            return String::new();
        }
        // The margin keeps a secret whole that straddles the cut.
        let words: String = words.chars().take(2 * LONGEST).collect();
        text::excerpt(&text::redact(&words, &self.secrets, &[]), LONGEST)
    }
}

/// Nothing while a cache is still filling.
pub fn observe(settings: &AnalysisRuns, run: &Object, cluster: &dyn Cluster) -> Option<Observed> {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let budget = Budget::default();
    let mut tasks = if status.phase.is_finished() || run.is_being_deleted() {
        Ok(Vec::new())
    } else {
        tasks(settings, run, cluster, &budget)?
    };
    // Jobs are not even watched until a run has one.
    let mut measurements = status.metric_results.iter().flat_map(|result| &result.measurements);
    let has_jobs = measurements.any(|measurement| job::name_in(measurement).is_some())
        || tasks.iter().flatten().any(|task| matches!(task.metric.provider, Provider::Job(_)));
    let jobs = if has_jobs { loaded(job::observe(run, cluster))? } else { Ok(Vec::new()) };
    let jobs = jobs.unwrap_or_else(|refusal| {
        tasks = Err(refusal.to_string());
        Vec::new()
    });
    let compares = tasks.iter().flatten().any(Task::is_comparison);
    let owner = run.controller().filter(|owner| compares && owner["kind"] == ROLLOUT.name);
    let key =
        owner.and_then(|it| it["name"].as_str()).map(|it| Key::new(&ROLLOUT, run.namespace(), it));
    let rollout = match key {
        Some(key) => loaded(cluster.get(&key).map_err(Obstacle::from))?.unwrap_or_default(),
        None => None,
    };
    Some(Observed { run: run.clone(), status, tasks, jobs, rollout, budget })
}

fn loaded<T>(read: Result<T, Obstacle>) -> Option<Result<T, Refusal>> {
    match read {
        Ok(value) => Some(Ok(value)),
        Err(Obstacle::Refused(refusal)) => Some(Err(refusal)),
        Err(Obstacle::Loading) => None,
    }
}

fn tasks(
    settings: &AnalysisRuns,
    run: &Object,
    cluster: &dyn Cluster,
    budget: &Budget,
) -> Option<Result<Vec<Task>, String>> {
    // The spec is read twice, masked and revealed. Only the second counts, so that a run is not
    // refused for what its Rollout was allowed.
    let checked =
        run.decode("spec").and_then(|spec| Ok((runs::metrics(&spec, &budget.clone())?, spec)));
    let (metrics, spec): (_, AnalysisRunSpec) = match checked {
        Ok(checked) => checked,
        Err(refusal) => return Some(Err(format!("Analysis spec invalid: {refusal}"))),
    };
    let tasks = loaded(with_secrets(settings, run, &spec, metrics, cluster, budget))?;
    Some(tasks.map_err(|refusal| format!("Unable to resolve metric arguments: {refusal}")))
}

fn with_secrets(
    settings: &AnalysisRuns,
    run: &Object,
    spec: &AnalysisRunSpec,
    metrics: Vec<Metric>,
    cluster: &dyn Cluster,
    budget: &Budget,
) -> Result<Vec<Task>, Obstacle> {
    // A run that is told to stop measures no more, and must not wait for a Secret.
    let arguments = if spec.terminate {
        Arguments::masked(&spec.args)?
    } else {
        Arguments::read(&spec.args, cluster, run.namespace(), budget)?
    };
    let task = |(metric, written): (Metric, _)| -> Result<Task, Obstacle> {
        let revealed = Metric::read(written, &arguments, budget).map_err(|_| {
            if let Err(lack) = budget.check() {
                return lack.at(&metric.field);
            }
            Refusal::invalid(
                &metric.field,
                "is invalid with a Secret's value in it",
                "correct that",
            )
        })?;
        let server =
            revealed.provider.over_http().filter(|_| !spec.terminate).map(|(provider, query)| {
                let lookup = settings.defaults.lookup(provider, run.namespace(), cluster, budget);
                loaded(query.server(&lookup)).ok_or(Obstacle::Loading)
            });
        let server = server.transpose()?;
        let of_server = server.iter().flatten().map(Endpoint::size);
        let hidden = arguments.secrets().iter().map(String::len).chain(of_server).sum();
        budget.text(hidden).map_err(|lack| lack.at(&metric.field))?;
        Ok(Task { metric, revealed, secrets: arguments.secrets().to_vec(), server })
    };
    metrics.into_iter().zip(&spec.metrics).map(task).collect()
}
