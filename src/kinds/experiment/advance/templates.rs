//! How each template's pods are doing.

use std::time::Duration;

use crate::api::argo::{TemplatePhase, TemplateStatus};
use crate::base::Time;
use crate::engine::{Pass, Wait, WaitReason};
use crate::kinds::experiment::observe::{Group, Observed, Setup, named};
use crate::object::Object;

pub fn assess(observed: &Observed, pass: &mut Pass<'_>) -> Vec<TemplateStatus> {
    let before = &observed.before.template_statuses;
    let Some(setup) = observed.usable_setup() else {
        return before.iter().map(|status| recounted(observed, status)).collect();
    };
    let judge = |group: &Group| {
        let name = &group.template.name;
        let earlier = before.iter().find(|status| status.name == *name).cloned();
        let earlier =
            earlier.unwrap_or(TemplateStatus { name: name.clone(), ..Default::default() });
        judged(group, &earlier, setup.spec.progress_deadline, pass)
    };
    setup.groups.iter().map(judge).collect()
}

/// The wait for the first template that is not running, if any.
pub fn shortage(setup: &Setup, statuses: &[TemplateStatus]) -> Option<Wait> {
    let mut pairs = setup.groups.iter().zip(statuses);
    let (group, status) = pairs.find(|(_, status)| status.status != TemplatePhase::Running)?;
    let name = &status.name;
    Some(match deadline(status, setup.spec.progress_deadline) {
        Some(deadline) => {
            let (available, wanted) = (status.available_replicas, group.template.replicas);
            let message = format!("the pods of template {name}: {available} of {wanted} available");
            Wait::new(WaitReason::CanaryPods, message).until(deadline)
        }
        None => {
            Wait::new(WaitReason::Write, format!("the objects of template {name} to be stored"))
        }
    })
}

fn deadline(status: &TemplateStatus, limit: Duration) -> Option<Time> {
    Some(Time::parse(status.last_transition_time.as_deref()?)? + limit)
}

fn judged(
    group: &Group,
    before: &TemplateStatus,
    limit: Duration,
    pass: &mut Pass<'_>,
) -> TemplateStatus {
    let set = group.replica_set.live.as_ref();
    let service = group.service.as_ref().and_then(|service| service.live.as_ref());
    let mut status = TemplateStatus {
        service_name: service.map(|service| service.name().to_owned()),
        pod_template_hash: service.map(|_| group.template.hash.clone()),
        ..counted(before, set)
    };
    if matches!(before.status, TemplatePhase::Failed | TemplatePhase::Error) {
        return status;
    }
    // The deadline judges pods, so it does not run while the API server holds them up.
    if !group.is_written() {
        let last_transition_time = None;
        return TemplateStatus {
            status: TemplatePhase::Progressing,
            last_transition_time,
            ..status
        };
    }
    let is_current =
        set.is_some_and(|set| *set.at("/status/observedGeneration") == set.generation());
    let is_available = is_current && status.available_replicas >= group.template.replicas.into();
    status.status = if is_available { TemplatePhase::Running } else { TemplatePhase::Progressing };
    let progressed = status.ready_replicas > before.ready_replicas
        || status.available_replicas > before.available_replicas;
    if progressed || status.status != before.status || deadline(before, limit).is_none() {
        status.last_transition_time = Some(pass.now.whole_seconds().to_string());
    }
    if !is_available && deadline(&status, limit).is_some_and(|deadline| pass.reached(deadline)) {
        let (name, seconds) = (&status.name, limit.as_secs());
        status.message =
            Some(format!("Template '{name}' exceeded its progressDeadlineSeconds ({seconds})"));
        status.status = TemplatePhase::Failed;
    }
    status
}

/// Fresh facts, with the judgement left as it is.
fn recounted(observed: &Observed, before: &TemplateStatus) -> TemplateStatus {
    let name = format!("{}-{}", observed.owner.name(), before.name);
    let mut status = counted(before, named(&observed.owned.replica_sets, &name));
    status.service_name.take_if(|name| named(&observed.owned.services, name).is_none());
    status.pod_template_hash.take_if(|_| status.service_name.is_none());
    status
}

fn counted(before: &TemplateStatus, set: Option<&Object>) -> TemplateStatus {
    let count = |pointer| set.map_or(0, |set| set.count(pointer).into());
    TemplateStatus {
        replicas: count("/status/replicas"),
        updated_replicas: count("/status/replicas"),
        ready_replicas: count("/status/readyReplicas"),
        available_replicas: count("/status/availableReplicas"),
        ..before.clone()
    }
}
