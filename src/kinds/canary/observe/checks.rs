//! Turns a Canary's metrics into checks that can be run.

use super::Reader;
use crate::analysis::resolve::{Resolver, Subject};
use crate::analysis::{Check, Criterion, Source};
use crate::kinds::canary::spec::Spec;
use crate::object::Obstacle;
use crate::release::past::wants_guard;
use crate::routers::{Backend, Route};

/// What a query may name, besides `interval` and `variables`.
pub const QUERY_VALUES: [&str; 6] = ["name", "namespace", "target", "service", "ingress", "route"];

impl Reader<'_> {
    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver { cluster: self.cluster, namespace: self.owner.namespace(), budget: self.budget }
    }

    pub(super) fn checks(&self, spec: &Spec, route: &Route) -> Vec<Result<Criterion, Obstacle>> {
        self.checks_of(&spec.target, &route.canary, spec, route)
    }

    /// The checks with the primary in the canary's place. Those that are refused are left out.
    pub(super) fn guard_checks(&self, spec: &Spec, route: &Route) -> Result<Vec<Check>, Obstacle> {
        if !wants_guard(self.owner) {
            return Ok(Vec::new());
        }
        let (primary, mut checks) = (spec.primary(), Vec::new());
        for criterion in self.checks_of(&primary, &route.stable, spec, route) {
            checks.extend(Obstacle::once_loaded(criterion)?.ok().and_then(Criterion::alone));
        }
        for check in &mut checks {
            // Queries name the canary's Service after the target, or in full.
            check.rename(&format!("{primary}-canary"), &route.stable.service);
            check.rename(&route.canary.service, &route.stable.service);
        }
        // Such a query is about the parked target, and may well take its silence for a failure.
        let (namespace, target) = (self.owner.namespace(), &spec.target);
        checks.retain(|check| {
            let Source::Query { query, .. } = &check.source else { return true };
            let query = query.replace(&format!("namespace=\"{namespace}\""), "");
            query.contains("-primary")
                || !query.contains("canary") && !query.contains(&format!("\"{target}"))
        });
        Ok(checks)
    }

    fn checks_of(
        &self,
        workload: &str,
        side: &Backend,
        spec: &Spec,
        route: &Route,
    ) -> Vec<Result<Criterion, Obstacle>> {
        let or_target = |pointer: &str| self.owner.at(pointer).as_str().unwrap_or(&spec.target);
        let values: [&str; QUERY_VALUES.len()] = [
            self.owner.name(),
            self.owner.namespace(),
            workload,
            &spec.service.name,
            or_target("/spec/ingressRef/name"),
            or_target("/spec/routeRef/name"),
        ];
        let values: Vec<_> = QUERY_VALUES.into_iter().zip(values).collect();
        let subject = Subject {
            home: &self.settings.namespace,
            server: &spec.metrics_server,
            series: Some([side, &route.stable].map(|side| spec.router.series(route, side))),
            deadline: Some(spec.progress_deadline),
            values: &values,
        };
        spec.metrics.iter().map(|metric| self.resolver().check(metric, &subject)).collect()
    }
}
