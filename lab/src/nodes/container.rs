//! A container's life, as a function of its pod's age.

use std::time::Duration;

use k8s_openapi::api::core::v1 as core;

use super::image::{Behaviour, Start};

/// Much shorter than a kubelet's, so that tests see restarts soon.
const BACK_OFF: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    PullFailed,
    PullBackOff,
    CrashLoop { restarts: u32 },
    Starting,
    Serving,
    Exited { code: u8 },
}

pub struct Container {
    pub name: String,
    pub image: String,
    pub behaviour: Behaviour,
    pub ports: Vec<u16>,
    pub pre_stop: Duration,
    /// Whether it ends by itself, as that of a Job does.
    exits: bool,
}

impl Container {
    pub fn new(spec: &core::Container, exits: bool) -> Self {
        let image = spec.image.clone().unwrap_or_default();
        let tcp =
            spec.ports.iter().flatten().filter(|port| port.protocol.as_deref() == Some("TCP"));
        Self {
            name: spec.name.clone(),
            behaviour: Behaviour::of(&image),
            image,
            ports: tcp.filter_map(|port| port.container_port.try_into().ok()).collect(),
            pre_stop: pre_stop(spec).unwrap_or_default(),
            exits,
        }
    }

    /// The state at `age`, and the age at which it next changes.
    pub fn state(&self, age: Duration) -> (State, Option<Duration>) {
        match self.behaviour.start {
            Start::ReadyAfter(ready) if age < ready => (State::Starting, Some(ready)),
            Start::ReadyAfter(_) if self.exits => {
                (State::Exited { code: u8::from(self.behaviour.failing > 0) }, None)
            }
            Start::Crash if self.exits => (State::Exited { code: 1 }, None),
            Start::ReadyAfter(_) => (State::Serving, None),
            Start::CannotPull if age < BACK_OFF => (State::PullFailed, Some(BACK_OFF)),
            Start::CannotPull => (State::PullBackOff, None),
            Start::Crash => {
                let restarts = age.div_duration_f64(BACK_OFF) as u32;
                (State::CrashLoop { restarts }, Some(BACK_OFF * (restarts + 1)))
            }
        }
    }
}

fn pre_stop(spec: &core::Container) -> Option<Duration> {
    let hook = spec.lifecycle.as_ref()?.pre_stop.as_ref()?;
    if let Some(sleep) = &hook.sleep {
        return sleep.seconds.try_into().ok().map(Duration::from_secs);
    }
    // Covers both ["sleep", "3"] and ["sh", "-c", "/bin/sleep 3s; ..."].
    let line = hook.exec.as_ref()?.command.as_ref()?.join(" ");
    let mut words = line.split([' ', ';', '&', '\n']).filter(|word| !word.is_empty());
    words.find(|word| word.rsplit('/').next() == Some("sleep"))?;
    Duration::try_from_secs_f64(words.next()?.trim_end_matches('s').parse().ok()?).ok()
}
