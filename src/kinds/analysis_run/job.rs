//! Measurements that are Jobs. The status names a Job first, and only then is it created.

use std::time::Duration;

use serde_json::json;

use super::measure::ended;
use super::observe::{Observed, Task};
use crate::analysis::runs::{Metric, Provider};
use crate::api::argo::AnalysisPhase::{Error, Failed, Inconclusive, Running, Successful};
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, Measurement, RUN_LABEL};
use crate::base::time::format_duration;
use crate::base::{Time, text};
use crate::engine::Pass;
use crate::object::kind::{ANALYSIS_RUN, JOB, JOB_POD};
use crate::object::{Child, Cluster, Key, Object, Obstacle, Order, Wanted};

const NAME: &str = "job-name";
/// Noted once the Job has been seen, so that one that vanishes is not run a second time.
const UID: &str = "job-uid";
const LONGEST_NAME: usize = 63;
const PULL_FAILURES: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/// How long a Job with no deadline of its own may take to start a pod.
const TIME_TO_START: Duration = Duration::from_secs(600);

pub struct Job {
    object: Object,
    pods: Vec<Object>,
}

pub fn observe(run: &Object, cluster: &dyn Cluster) -> Result<Vec<Job>, Obstacle> {
    let mut jobs = Vec::new();
    for object in cluster.related(&JOB, run.namespace(), run.uid())? {
        let mut job = Job { object, pods: Vec::new() };
        if job.outcome().is_none() {
            job.pods = cluster.related(&JOB_POD, run.namespace(), job.object.uid())?;
        }
        jobs.push(job);
    }
    Ok(jobs)
}

impl Job {
    fn outcome(&self) -> Option<(AnalysisPhase, &str)> {
        let holding = self.object.list("/status/conditions").iter();
        holding.filter(|it| it["status"] == "True").find_map(|it| match it["type"].as_str()? {
            "Complete" => Some((Successful, "")),
            "Failed" => Some((Failed, it["message"].as_str().unwrap_or_default())),
            _ => None,
        })
    }

    fn containers(&self) -> impl Iterator<Item = (&Object, &serde_json::Value)> {
        self.pods.iter().flat_map(|pod| {
            let lists = ["/status/initContainerStatuses", "/status/containerStatuses"];
            lists.into_iter().flat_map(|list| pod.list(list)).map(move |status| (pod, status))
        })
    }

    fn pull_failure(&self) -> Option<String> {
        self.containers().find_map(|(pod, container)| {
            let waiting = &container["state"]["waiting"];
            let reason = waiting["reason"].as_str().filter(|it| PULL_FAILURES.contains(it))?;
            let [name, message] =
                [&container["name"], &waiting["message"]].map(|it| it.as_str().unwrap_or_default());
            let pod = pod.name();
            Some(format!("Pod {pod}, container {name} has terminal error ({reason}): {message}"))
        })
    }

    /// When to give up on it, if it has run nothing and nothing else will end the wait.
    fn start_deadline(&self) -> Option<Time> {
        let job = &self.object;
        let has_run = ["ready", "succeeded", "failed"]
            .iter()
            .any(|count| job.count(&format!("/status/{count}")) > 0)
            || self.pods.iter().any(|pod| !matches!(pod.text("/status/phase"), "" | "Pending"))
            || self.containers().any(|(_, container)| container["state"]["running"].is_object());
        if has_run
            || job.at("/spec/suspend") == true
            || job.count("/spec/activeDeadlineSeconds") > 0
        {
            return None;
        }
        let since = Time::parse(job.text("/status/startTime"));
        Some(since.or(Time::parse(job.text("/metadata/creationTimestamp")))? + TIME_TO_START)
    }
}

fn noted<'a>(measurement: &'a Measurement, key: &str) -> Option<&'a str> {
    measurement.metadata.as_ref()?.get(key).map(String::as_str)
}

pub fn name_in(measurement: &Measurement) -> Option<&str> {
    noted(measurement, NAME)
}

fn find<'a>(observed: &'a Observed, name: &str) -> Option<&'a Job> {
    observed.jobs.iter().find(|job| job.object.name() == name)
}

pub fn begin(observed: &Observed, metric: &Metric, number: i64, now: Time) -> Measurement {
    let metadata = [
        (NAME.to_owned(), name(observed, &metric.name, number)),
        ("job-namespace".to_owned(), observed.run.namespace().to_owned()),
    ];
    Measurement {
        phase: Running,
        started_at: Some(now.whole_seconds().to_string()),
        metadata: Some(metadata.into()),
        ..Measurement::default()
    }
}

fn name(observed: &Observed, metric: &str, number: i64) -> String {
    let uid = observed.run.uid();
    let room = LONGEST_NAME.saturating_sub(format!("{uid}..{number}").len());
    let cut = |name: &str, length| {
        name.chars().take(length).collect::<String>().trim_end_matches(['-', '.']).to_owned()
    };
    let mut part = cut(metric, room);
    // Two metrics that shared a Job would both be judged by one's test.
    let mut others = observed.tasks.iter().flatten().map(|task| &task.metric.name);
    if part != metric && others.any(|other| other != metric && cut(other, room) == part) {
        part = cut(metric, room.saturating_sub(8)) + &cut(&text::digest(metric), 8);
    }
    format!("{uid}.{part}.{number}")
}

/// What has become of a measurement that was begun.
pub fn follow(
    observed: &Observed,
    task: &Task,
    begun: &Measurement,
    pass: &mut Pass<'_>,
) -> Measurement {
    let (now, mut measurement) = (pass.now, begun.clone());
    let name = name_in(begun).unwrap_or_default();
    let end = match find(observed, name) {
        Some(job) => {
            let notes = measurement.metadata.get_or_insert_default();
            notes.insert(UID.to_owned(), job.object.uid().to_owned());
            let outcome = job.outcome().map(|(phase, message)| (phase, message.to_owned()));
            outcome.or_else(|| Some((Inconclusive, job.pull_failure()?))).or_else(|| {
                let time = format_duration(TIME_TO_START);
                let message = format!("Job {name} started no pod within {time}: see its events");
                pass.reached(pass.own_time(job.start_deadline()?))
                    .then_some((Inconclusive, message))
            })
        }
        None if noted(begun, UID).is_some()
            || !matches!(task.metric.provider, Provider::Job(_)) =>
        {
            Some((Error, format!("Job {name} was deleted before its outcome was seen")))
        }
        None => {
            let key = Key::new(&JOB, observed.run.namespace(), name).to_string();
            let failure = pass.write_failure.filter(|failure| failure.contains(&key));
            failure.map(|failure| (Error, failure.to_owned()))
        }
    };
    match end {
        Some((phase, message)) => ended(measurement, phase, &task.shown(&message), now),
        None => measurement,
    }
}

/// A Job is kept while it is awaited, and once finished for as long as its measurement is.
pub fn render(observed: &Observed, status: &AnalysisRunStatus) -> Vec<Wanted> {
    let measurements = || status.metric_results.iter().flat_map(|result| &result.measurements);
    let is_awaited = |it: &Measurement| !it.phase.is_finished() && !status.phase.is_finished();
    let is_kept = |job: &Job| {
        let mut own = measurements().filter(|it| name_in(it) == Some(job.object.name()));
        own.any(|it| is_awaited(it) || job.outcome().is_some())
    };
    let unwanted = observed.jobs.iter().filter(|job| !is_kept(job));
    let missing = observed.tasks.iter().flatten().filter_map(|task| {
        let result = status.metric_results.iter().find(|it| it.name == task.metric.name)?;
        let name = name_in(result.measurements.last().filter(|last| is_awaited(last))?)?;
        find(observed, name).is_none().then(|| new_job(&observed.run, task, name))?
    });
    unwanted.map(|job| Child::existing(&JOB, &job.object).deleted()).chain(missing).collect()
}

fn new_job(run: &Object, task: &Task, name: &str) -> Option<Wanted> {
    let Provider::Job(job) = &task.revealed.provider else { return None };
    let labels = json!({RUN_LABEL: run.uid()});
    let annotations = json!({
        "analysisrun.argoproj.io/name": run.name(),
        "analysisrun.argoproj.io/namespace": run.namespace(),
        "analysisrun.argoproj.io/metric-name": task.metric.name,
    });
    let ours = json!({
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"template": {"metadata": {"labels": labels}}},
    });
    let child = Child { key: Key::new(&JOB, run.namespace(), name), live: None };
    let theirs = child.with(Order::Grow, json!({"metadata": job.metadata, "spec": job.spec}));
    Some(theirs.also(&ours).created_for(&run.as_controller(&ANALYSIS_RUN)))
}
