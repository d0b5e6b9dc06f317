//! Turns a Canary's metrics into checks that can be run.

use super::Reader;
use crate::analysis::Criterion;
use crate::analysis::resolve::{Resolver, Subject};
use crate::canary::spec::Spec;
use crate::model::Obstacle;
use crate::routing::Route;

impl Reader<'_> {
    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver { cluster: self.cluster, namespace: self.owner.namespace() }
    }

    pub(super) fn checks(&self, spec: &Spec, route: &Route) -> Vec<Result<Criterion, Obstacle>> {
        let or_target = |pointer: &str| self.owner.at(pointer).as_str().unwrap_or(&spec.target);
        let values = [
            ("name", self.owner.name()),
            ("namespace", self.owner.namespace()),
            ("target", &spec.target),
            ("service", &spec.service.name),
            ("ingress", or_target("/spec/ingressRef/name")),
            ("route", or_target("/spec/routeRef/name")),
        ];
        let subject = Subject {
            server: &spec.metrics_server,
            series: Some(
                [&route.canary, &route.stable].map(|side| spec.router.series(route, side)),
            ),
            deadline: Some(spec.progress_deadline),
            values: &values,
        };
        spec.metrics.iter().map(|metric| self.resolver().check(metric, &subject)).collect()
    }
}
