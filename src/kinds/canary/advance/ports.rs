//! Moving a route to another port: open it, wait, switch, wait, and close the old one.

use super::Advance;
use crate::base::fields::items;
use crate::engine::{Wait, WaitReason};
use crate::kinds::canary::state::{Ports, Stage};
use crate::object::Child;
use crate::release::clocks::Placement;

impl Advance<'_, '_> {
    pub(super) fn move_port(&mut self) -> Option<Wait> {
        let (network, wanted) = (&self.snapshot.network, self.spec.service.port);
        let (routed, Ports { open_since, former, .. }) = (network.route.port, self.state.ports);
        if routed == wanted || matches!(self.state.stage, Stage::Reverting { .. }) {
            let wait = former.and_then(|_| self.drained().err());
            let former = former.filter(|_| wait.is_some());
            self.state.ports = Ports { routed: Some(routed), open_since: None, former };
            return wait;
        }
        let has_it = |service: &&Child| {
            items(service.at("/spec/ports")).iter().any(|port| port["port"] == wanted)
        };
        let is_open = [&network.apex, &network.primary, &network.canary].iter().all(has_it);
        let now = self.pass.now;
        self.state.ports.open_since = is_open.then(|| open_since.map_or(now, |it| it.min(now)));
        let until = self.state.ports.open_since.map(|since| since + self.spec.drain_delay);
        let wait = Wait::new(WaitReason::Route, format!("proxies to hear of port {wanted}"));
        if !until.is_some_and(|end| self.pass.reached(end)) {
            return Some(Wait { until, ..wait });
        }
        self.state.ports = Ports { routed: Some(wanted), open_since: None, former: Some(routed) };
        self.state.traffic.placement = Placement::Moving;
        Some(wait)
    }
}
