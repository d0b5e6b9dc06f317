//! Turns a Canary's metrics into checks that can be run.

use super::Reader;
use crate::analysis::providers::{self, Prometheus};
use crate::analysis::template::{self, Scope};
use crate::analysis::{Check, Source};
use crate::api::flagger::{MetricTemplateProvider, MetricTemplateSpec};
use crate::canary::spec::{Metric, Origin, Spec, endpoint};
use crate::model::kind::METRIC_TEMPLATE;
use crate::model::{Endpoint, Key, MetricProvider, Obstacle, Refusal};
use crate::routing::Route;

impl Reader<'_> {
    pub(super) fn checks(&self, spec: &Spec, route: &Route) -> Result<Vec<Check>, Obstacle> {
        let check = |metric: &Metric| {
            Ok(Check {
                name: metric.name.clone(),
                source: self.source(spec, route, metric)?,
                window: metric.window,
                limits: metric.limits,
                on_no_data: metric.on_no_data,
            })
        };
        spec.metrics.iter().map(check).collect()
    }

    fn source(&self, spec: &Spec, route: &Route, metric: &Metric) -> Result<Source, Obstacle> {
        Ok(match &metric.origin {
            Origin::Builtin(builtin) => Source::Builtin {
                builtin: *builtin,
                series: spec.router.series(route),
                server: spec.metrics_server.clone(),
            },
            Origin::Inline(query) => Source::Query {
                provider: &Prometheus,
                server: spec.metrics_server.clone(),
                query: self.query(spec, metric, query, &format!("{}.query", metric.field))?,
            },
            Origin::Template(reference) => {
                let (key, wire): (_, MetricTemplateSpec) =
                    self.follow(&METRIC_TEMPLATE, reference)?;
                let provider =
                    providers::named(&wire.provider.kind, &format!("{key} spec.provider.type"))?;
                Source::Query {
                    provider,
                    server: self.server(&key, &wire.provider, provider)?,
                    query: self.query(spec, metric, &wire.query, &format!("{key} spec.query"))?,
                }
            }
        })
    }

    fn server(
        &self,
        template: &Key,
        wire: &MetricTemplateProvider,
        provider: &dyn MetricProvider,
    ) -> Result<Endpoint, Obstacle> {
        let field = |name: &str| format!("{template} spec.provider.{name}");
        let missing = |name: &str| {
            Refusal::invalid(&field(name), "is missing", &format!("{} needs it", provider.name()))
        };
        let address = wire.address.as_deref().filter(|address| !address.is_empty());
        let address = address.or(provider.default_address()).ok_or_else(|| missing("address"))?;
        let mut server =
            endpoint(&field("address"), address)?.verifying_tls(!wire.insecure_skip_verify);
        for (name, values) in &wire.headers {
            let values: Vec<&str> = values.iter().map(String::as_str).collect();
            server = server.with_header(name, &values).map_err(|why| {
                Refusal::invalid(&field("headers"), format!("entry {name:?} {why}"), "correct it")
            })?;
        }
        match &wire.secret_ref {
            Some(reference) => {
                let secret = self.secret(template, "spec.provider.secretRef", reference)?;
                Ok(provider.authorize(server, &secret)?)
            }
            None if provider.needs_secret() => Err(missing("secretRef").into()),
            None => Ok(server),
        }
    }

    fn query(
        &self,
        spec: &Spec,
        metric: &Metric,
        text: &str,
        field: &str,
    ) -> Result<String, Refusal> {
        let or_target = |pointer: &str| self.owner.at(pointer).as_str().unwrap_or(&spec.target);
        let values = [
            ("name", self.owner.name()),
            ("namespace", self.owner.namespace()),
            ("target", &spec.target),
            ("service", &spec.service.name),
            ("ingress", or_target("/spec/ingressRef/name")),
            ("route", or_target("/spec/routeRef/name")),
            ("interval", &metric.interval),
        ];
        let cure = format!("correct it, or {}.templateVariables", metric.field);
        match template::render(text, &Scope { values: &values, variables: &metric.variables }) {
            Ok(query) if query.is_empty() => Err(Refusal::invalid(field, "is empty", &cure)),
            Ok(query) => Ok(query),
            Err(error) => Err(Refusal::invalid(field, format!("does not render {error}"), &cure)),
        }
    }
}
