//! A container's life, as a function of its pod's age.

use std::time::Duration;

use k8s_openapi::api::core::v1 as core;

use super::{
    command::{self, Outcome},
    image::{Behaviour, Start},
};

/// Much shorter than a kubelet's, so that tests see restarts soon.
const BACK_OFF: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pulling,
    PullFailed,
    PullBackOff,
    CrashLoop {
        restarts: u32,
    },
    Starting,
    Serving,
    /// It serves again after being killed for memory.
    Revived {
        restarts: u32,
    },
    Exited {
        code: u8,
    },
}

impl State {
    pub fn is_serving(self) -> bool {
        matches!(self, Self::Serving | Self::Revived { .. })
    }
}

pub struct Container {
    pub name: String,
    pub image: String,
    pub behaviour: Behaviour,
    pub ports: Vec<u16>,
    pub pre_stop: Duration,
    /// How long its `postStart` hook and its probes' initial delays keep it unready.
    unready_for: Duration,
    /// What its command does, where that can be told.
    outcome: Option<Outcome>,
    /// A Job's container ends by itself, and is not restarted.
    in_job: bool,
}

impl Container {
    pub fn new(spec: &core::Container, in_job: bool) -> Self {
        let image = spec.image.clone().unwrap_or_default();
        let tcp =
            spec.ports.iter().flatten().filter(|port| port.protocol.as_deref() == Some("TCP"));
        let program = spec.command.iter().flatten().next();
        let argv: Vec<_> = spec.command.iter().chain(&spec.args).flatten().cloned().collect();
        let hooks = spec.lifecycle.as_ref();
        let probes = spec.startup_probe.iter().chain(&spec.readiness_probe);
        let probed = probes.filter_map(|it| it.initial_delay_seconds?.try_into().ok()).max();
        let post_start = hooks.and_then(|it| hook_sleep(it.post_start.as_ref()?));
        Self {
            name: spec.name.clone(),
            behaviour: Behaviour::of_container(&image, program.map(String::as_str)),
            image,
            ports: tcp.filter_map(|port| port.container_port.try_into().ok()).collect(),
            pre_stop: hooks.and_then(|it| hook_sleep(it.pre_stop.as_ref()?)).unwrap_or_default(),
            unready_for: post_start.max(probed.map(Duration::from_secs)).unwrap_or_default(),
            outcome: program.and_then(|_| command::outcome(&argv)),
            in_job,
        }
    }

    /// The state at `age`, and the age at which it next changes.
    pub fn state(&self, age: Duration) -> (State, Option<Duration>) {
        let (ready, end) = match self.behaviour.start {
            Start::CannotPullAfter(at) if age < at => return (State::Pulling, Some(at)),
            Start::CannotPullAfter(at) if age < at + BACK_OFF => {
                return (State::PullFailed, Some(at + BACK_OFF));
            }
            Start::CannotPullAfter(_) => return (State::PullBackOff, None),
            Start::Crash => (Duration::ZERO, Some((Duration::ZERO, 1))),
            Start::ReadyAfter(started) => (started.max(self.unready_for), self.end(started)),
        };
        let ends_at = end.map(|(at, _)| at);
        match end {
            Some((at, code)) if age >= at && self.in_job => (State::Exited { code }, None),
            Some((at, _)) if age >= at => {
                let restarts = (age - at).div_duration_f64(BACK_OFF) as u32;
                (State::CrashLoop { restarts }, Some(at + BACK_OFF * (restarts + 1)))
            }
            _ if age < ready => (State::Starting, Some(ends_at.map_or(ready, |at| at.min(ready)))),
            _ => {
                let (state, kill) = self.serving(ready, age);
                (state, kill.into_iter().chain(ends_at).min())
            }
        }
    }

    /// A container that is killed for memory is back at once, so only its status tells.
    fn serving(&self, ready: Duration, age: Duration) -> (State, Option<Duration>) {
        let Some(run) = self.behaviour.killed_after else { return (State::Serving, None) };
        let restarts = (age - ready).div_duration_f64(run) as u32;
        let state = if restarts == 0 { State::Serving } else { State::Revived { restarts } };
        (state, Some(ready + run * (restarts + 1)))
    }

    /// The age at which it exits, and its exit code.
    fn end(&self, started: Duration) -> Option<(Duration, u8)> {
        let by_image = u8::from(self.behaviour.failing > 0);
        match self.outcome {
            Some(Outcome::Exits { after, code }) => Some((started + after, code.max(by_image))),
            Some(Outcome::NeverEnds) => None,
            None => self.in_job.then_some((started, by_image)),
        }
    }
}

fn hook_sleep(hook: &core::LifecycleHandler) -> Option<Duration> {
    match &hook.sleep {
        Some(sleep) => sleep.seconds.try_into().ok().map(Duration::from_secs),
        None => command::first_sleep(hook.exec.as_ref()?.command.as_ref()?),
    }
}
