//! The pod status that a kubelet would report.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::container::{Container, State};
use crate::addresses::NODE;

pub struct Reporter {
    address: Ipv4Addr,
    born: Timestamp,
    started: String,
    /// Readiness and since when, which `minReadySeconds` counts from.
    ready: (bool, String),
}

impl Reporter {
    pub fn new(address: Ipv4Addr) -> Self {
        Self { address, born: Timestamp::now(), started: now(), ready: (false, now()) }
    }

    /// A strategic merge patch's `status`, which leaves other writers' conditions alone.
    pub fn status(
        &mut self,
        containers: &[Container],
        states: &[State],
        gates_open: bool,
        terminating: bool,
    ) -> Value {
        let serving = !terminating && states.iter().all(|state| state.is_serving());
        let ready = serving && gates_open;
        let reason = if serving { "ReadinessGatesNotReady" } else { "ContainersNotReady" };
        if ready != self.ready.0 {
            self.ready = (ready, now());
        }
        let readiness = |kind, ready: bool| {
            json!({
                "type": kind,
                "status": if ready { "True" } else { "False" },
                "reason": (!ready).then_some(reason),
                "lastTransitionTime": self.ready.1,
            })
        };
        let statuses = containers
            .iter()
            .zip(states)
            .map(|(it, state)| self.container(it, *state, terminating));
        json!({
            "phase": phase(states),
            "startTime": self.started,
            "hostIP": NODE,
            "podIP": self.address,
            "podIPs": [{ "ip": self.address }],
            "conditions": [
                { "type": "Initialized", "status": "True", "lastTransitionTime": self.started },
                readiness("ContainersReady", serving),
                readiness("Ready", ready),
            ],
            "containerStatuses": statuses.collect::<Vec<_>>(),
        })
    }

    fn container(&self, container: &Container, state: State, terminating: bool) -> Value {
        let mut status = json!({
            "name": container.name,
            "image": container.image,
            "imageID": "",
            "ready": state.is_serving() && !terminating,
            "started": state == State::Starting || state.is_serving(),
            "restartCount": 0,
        });
        let waiting = |reason, problem| json!({ "waiting": { "reason": reason, "message": format!("image {} {problem}", container.image) } });
        status["state"] = match state {
            State::Pulling => waiting("ContainerCreating", "is being pulled"),
            State::PullFailed => waiting("ErrImagePull", "was not found"),
            State::PullBackOff => waiting("ImagePullBackOff", "was not found"),
            State::Starting | State::Serving => json!({ "running": { "startedAt": self.started } }),
            State::Revived { restarts } => {
                let run = container.behaviour.killed_after.unwrap_or_default();
                let [started, killed] = [restarts.saturating_sub(1), restarts]
                    .map(|runs| self.born.checked_add(run * runs).unwrap_or(self.born))
                    .map(|time| format!("{time:.0}"));
                status["restartCount"] = restarts.into();
                status["lastState"] = json!({
                    "terminated": { "exitCode": 137, "reason": "OOMKilled", "startedAt": started, "finishedAt": killed },
                });
                json!({ "running": { "startedAt": killed } })
            }
            State::Exited { code } => {
                json!({ "terminated": { "exitCode": code, "finishedAt": now() } })
            }
            State::CrashLoop { restarts } => {
                status["restartCount"] = restarts.into();
                status["lastState"] = json!({
                    "terminated": { "exitCode": 1, "reason": "Error", "startedAt": now(), "finishedAt": now() },
                });
                waiting("CrashLoopBackOff", "exits as soon as it starts")
            }
        };
        status
    }
}

fn phase(states: &[State]) -> &'static str {
    if states.iter().any(|it| matches!(it, State::Pulling | State::PullFailed | State::PullBackOff))
    {
        "Pending"
    } else if !states.iter().all(|it| matches!(it, State::Exited { .. })) {
        "Running"
    } else if states.iter().all(|it| *it == State::Exited { code: 0 }) {
        "Succeeded"
    } else {
        "Failed"
    }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
