//! The specs of the AnalysisRuns and Experiments that an update would create.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Source;
use crate::analysis::resolve::Resolver;
use crate::analysis::runs::run_spec;
use crate::api::argo::{ExperimentStep, ExperimentStepTemplate, HASH_LABEL, Metadata, RunArgument};
use crate::base::{Refusal, budget, fields};
use crate::kinds::rollout::replica_set::{REVISION, ReplicaSet};
use crate::kinds::rollout::spec::{Role, Spec, step_field};
use crate::object::{Object, Obstacle};

/// An experiment's templates are held this often, on their way to the API server.
const COPIES_OF_PODS: usize = 3;

/// The recipe of each role's run. An experiment's role is its step.
pub type Recipes = BTreeMap<Role, Recipe>;

pub struct Recipe {
    pub spec: Value,
    pub metadata: Metadata,
}

/// `sets` are the stable revision and the current one.
pub fn recipes(
    owner: &Object,
    spec: &Spec,
    source: &Source,
    sets: [&ReplicaSet; 2],
    revision: u64,
    resolver: &Resolver<'_>,
) -> Vec<Result<(Role, Recipe), Obstacle>> {
    // A run may be created in the very pass that first writes these fields, so fill them in.
    let rollout = LazyCell::new(|| {
        let ahead = json!({
            "metadata": {"annotations": {REVISION: revision.to_string()}},
            "spec": {"template": source.template.0},
            "status": {"stableRS": sets[0].hash, "currentPodHash": sets[1].hash},
        });
        fields::keeping(&ahead, owner.json())
    });
    let value_at = |path: &str| field_at(&rollout, path);
    let builder = Builder { value_at: &value_at, spec, source, sets, resolver };
    let runs = spec.analyses().into_iter().map(|(role, field, analysis)| {
        let args = builder.arguments(&analysis.args, &field)?;
        let (dry_run, retention) = (&analysis.dry_run, &analysis.measurement_retention);
        let spec = run_spec(resolver, &field, &analysis.templates, &args, dry_run, retention)?;
        Ok((
            role,
            Recipe { spec, metadata: analysis.analysis_run_metadata.clone().unwrap_or_default() },
        ))
    });
    let steps = spec.steps().iter().enumerate();
    let experiments =
        steps.filter_map(|(index, step)| Some((index, step.experiment()?))).map(|(index, step)| {
            let spec = builder.experiment(step, &step_field(index, "experiment"))?;
            Ok((Role::Step(index), Recipe { spec, metadata: Metadata::default() }))
        });
    runs.chain(experiments).collect()
}

struct Builder<'a> {
    /// Looks up a field of the Rollout, with the template of its `workloadRef` in place.
    value_at: &'a dyn Fn(&str) -> Option<String>,
    spec: &'a Spec,
    source: &'a Source,
    sets: [&'a ReplicaSet; 2],
    resolver: &'a Resolver<'a>,
}

impl Builder<'_> {
    fn arguments(&self, args: &[RunArgument], field: &str) -> Result<Vec<Value>, Refusal> {
        let resolve = |(index, arg): (usize, &RunArgument)| {
            let field = format!("{field}.args[{index}].valueFrom");
            let from = arg.value_from.clone().unwrap_or_default();
            let value = match (from.pod_template_hash_value.as_deref(), from.field_ref) {
                (Some("Stable"), _) => self.sets[0].hash.clone(),
                (Some("Latest"), _) => self.sets[1].hash.clone(),
                (Some(other), _) => {
                    return Err(Refusal::invalid(
                        &field,
                        format!("asks for the hash {other:?}"),
                        "use Stable or Latest",
                    ));
                }
                (None, Some(reference)) => (self.value_at)(&reference.field_path)
                    .or_else(|| may_be_absent(&reference.field_path, self.source).then(String::new))
                    .ok_or_else(|| {
                        let problem = format!(
                            "names {:?}, which is no value of this Rollout",
                            reference.field_path
                        );
                        Refusal::invalid(
                            &field,
                            problem,
                            "use a path such as metadata.labels['env']",
                        )
                    })?,
                (None, None) => arg.value.clone().unwrap_or_default(),
            };
            self.resolver.budget.text(value.len()).map_err(|lack| lack.at(&field))?;
            Ok(json!({"name": arg.name, "value": value}))
        };
        args.iter().enumerate().map(resolve).collect()
    }

    fn experiment(&self, step: &ExperimentStep, field: &str) -> Result<Value, Obstacle> {
        let pods =
            budget::size(&self.source.template.0).max(budget::size(self.sets[0].child.at("/spec")));
        let copies = pods.saturating_mul(step.templates.len() * COPIES_OF_PODS);
        self.resolver.budget.bytes(copies).map_err(|lack| lack.at(field))?;
        let (mut analyses, mut refusals) = (Vec::new(), Vec::new());
        for (index, analysis) in step.analyses.iter().enumerate() {
            let field = format!("{field}.analyses[{index}]");
            let args = self.arguments(&analysis.args, &field)?;
            // Only to refuse now what the Experiment would fail on later.
            let run = run_spec(
                self.resolver,
                &field,
                std::slice::from_ref(&analysis.template),
                &args,
                &[],
                &[],
            );
            refusals.extend(Obstacle::once_loaded(run)?.err());
            analyses.push(fields::keeping(&json!({"args": args}), &json!(analysis)));
        }
        if let Some(refusal) = Refusal::gravest(refusals) {
            return Err(refusal.into());
        }
        Ok(json!({
            "templates": step.templates.iter().map(|template| self.experiment_template(template)).collect::<Vec<_>>(),
            "analyses": analyses,
            "duration": step.duration,
            "dryRun": step.dry_run,
            "analysisRunMetadata": step.analysis_run_metadata,
            "scaleDownDelaySeconds": step.scale_down_delay_seconds,
            "progressDeadlineSeconds": self.spec.progress_deadline.as_secs(),
        }))
    }

    fn experiment_template(&self, wire: &ExperimentStepTemplate) -> Value {
        let [stable, current] = self.sets;
        let of_stable = wire.spec_ref == "stable" && stable.hash != current.hash;
        let template = if of_stable { stable.template().0 } else { self.source.template.0.clone() };
        let mut metadata = wire.metadata.clone().unwrap_or_default();
        let selected = metadata.labels.clone();
        // This label goes into the Experiment's own hash, and keeps that apart from the revision's.
        let source = if of_stable { stable } else { current };
        metadata.labels.insert(HASH_LABEL.to_owned(), source.hash.clone());
        let selector = wire.selector.as_ref().map_or(&self.source.selector, |selector| &selector.0);
        json!({
            "name": wire.name,
            "replicas": wire.replicas,
            "minReadySeconds": self.spec.min_ready_seconds,
            "selector": fields::keeping(&json!({"matchLabels": selected}), selector),
            "template": fields::keeping(&json!({"metadata": metadata}), &template),
            // A weight needs a Service to point at.
            "service": wire.service.as_ref().map(|service| service.0.clone()).or(wire.weight.map(|_| json!({}))),
        })
    }
}

fn may_be_absent(path: &str, source: &Source) -> bool {
    ["metadata.labels", "metadata.annotations", "status."]
        .iter()
        .any(|start| path.starts_with(start))
        || source.is_unknown() && path.starts_with("spec.template")
}

/// Follows a path such as `spec.template.spec.containers[0].image` or `metadata.labels['a.b']`.
fn field_at(object: &Value, path: &str) -> Option<String> {
    let (mut value, mut rest) = (object, path);
    while !rest.is_empty() {
        let (name, after) = match rest.strip_prefix('[') {
            Some(inner) => inner
                .split_once(']')
                .map(|(name, after)| (name.trim_matches(['\'', '"']), after))?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        value = value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?))?;
        rest = after.trim_start_matches('.');
    }
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
