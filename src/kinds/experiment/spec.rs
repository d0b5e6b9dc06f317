//! An Experiment's spec, checked.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::api::argo::{ExperimentSpec, ExperimentTemplate, HASH_LABEL};
use crate::base::values::any_duration;
use crate::base::{Refusal, fields, text};
use crate::object::{Object, PodTemplate, Selector, argo_hash};

const PROGRESS_DEADLINE: u32 = 600;
const SCALE_DOWN_DELAY: u64 = 30;

pub struct Spec {
    pub templates: Vec<Template>,
    pub duration: Option<Duration>,
    pub progress_deadline: Duration,
    /// The spec as written, for the analyses, which need no parsed form.
    pub written: ExperimentSpec,
}

#[derive(Clone)]
pub struct Template {
    pub name: String,
    pub replica_set: String,
    pub service: Option<String>,
    pub replicas: u32,
    pub min_ready_seconds: u32,
    pub hash: String,
    /// `selector` and `pods` both carry the hash.
    pub selector: Value,
    pub pods: Value,
}

/// Read on its own, so that a mistake elsewhere in the spec cannot keep pods running.
pub fn scale_down_delay(owner: &Object) -> Duration {
    let seconds = owner.at("/spec/scaleDownDelaySeconds").as_u64();
    Duration::from_secs(seconds.unwrap_or(SCALE_DOWN_DELAY))
}

impl Spec {
    pub fn read(owner: &Object) -> Result<Self, Refusal> {
        let written: ExperimentSpec = owner.decode("spec")?;
        if written.templates.is_empty() {
            return Err(Refusal::invalid("spec.templates", "is empty", "add a template"));
        }
        check_names("spec.templates", written.templates.iter().map(|t| t.name.as_str()))?;
        check_names("spec.analyses", written.analyses.iter().map(|a| a.name.as_str()))?;
        count("spec.scaleDownDelaySeconds", written.scale_down_delay_seconds)?;
        let deadline = count("spec.progressDeadlineSeconds", written.progress_deadline_seconds)?
            .unwrap_or(PROGRESS_DEADLINE);
        let duration = any_duration("spec.duration", written.duration.as_deref());
        let mut templates: Vec<Template> = Vec::new();
        for (index, template) in written.templates.iter().enumerate() {
            let field = format!("spec.templates[{index}]");
            let template = Template::read(owner.name(), template, &field, deadline)?;
            if template.service.is_some() && templates.iter().any(|t| t.service == template.service)
            {
                let field = format!("{field}.service.name");
                return Err(Refusal::invalid(&field, "is used twice", "rename one"));
            }
            templates.push(template);
        }
        Ok(Self {
            templates,
            duration: duration?,
            progress_deadline: Duration::from_secs(deadline.into()),
            written,
        })
    }
}

impl Template {
    fn read(
        experiment: &str,
        written: &ExperimentTemplate,
        field: &str,
        deadline: u32,
    ) -> Result<Self, Refusal> {
        let at = |part: &str| format!("{field}.{part}");
        let selector = written.selector.as_ref().map_or(&Value::Null, |selector| &selector.0);
        let pods = written.template.as_ref().map_or(&Value::Null, |template| &template.0);
        if fields::items(&pods["spec"]["containers"]).is_empty() {
            return Err(Refusal::invalid(&at("template"), "has no containers", "add one"));
        }
        check_selector(selector, pods, &at("selector"))?;
        let min_ready_seconds =
            count(&at("minReadySeconds"), written.min_ready_seconds)?.unwrap_or(0);
        if min_ready_seconds > deadline {
            let problem = "is longer than progressDeadlineSeconds";
            return Err(Refusal::invalid(&at("minReadySeconds"), problem, "shorten it"));
        }
        let replica_set = format!("{experiment}-{}", written.name);
        let service = written.service.as_ref().map(|service| match service.name.as_str() {
            "" => replica_set.clone(),
            name => name.to_owned(),
        });
        if let Some(name) = service.as_ref().filter(|name| !text::is_dns_label(name)) {
            let cure = "set its name to at most 63 lower-case letters, digits and dashes";
            return Err(Refusal::invalid(&at("service"), format!("would be named {name:?}"), cure));
        }
        // A hash that the template already has counts, or a Rollout's Services would select these pods.
        let hash = argo_hash::pod_template(&PodTemplate(pods.clone()), None);
        let label = json!({"metadata": {"labels": {HASH_LABEL: hash}}});
        Ok(Self {
            name: written.name.clone(),
            replica_set,
            service,
            replicas: count(&at("replicas"), written.replicas)?.unwrap_or(1),
            min_ready_seconds,
            selector: fields::keeping(&json!({"matchLabels": {HASH_LABEL: hash}}), selector),
            pods: fields::without_nulls(fields::keeping(&label, pods)),
            hash,
        })
    }
}

fn check_selector(wire: &Value, pods: &Value, field: &str) -> Result<(), Refusal> {
    let selector = Selector::parse(wire, field)?;
    let mut labels = Object::from(pods.clone()).labels_at("/metadata/labels");
    // Whatever hash it asks for is replaced by the real one.
    labels.extend(
        selector.match_labels.get(HASH_LABEL).map(|hash| (HASH_LABEL.to_owned(), hash.clone())),
    );
    selector.check_covers(&labels, field)
}

fn check_names<'a>(list: &str, names: impl Iterator<Item = &'a str>) -> Result<(), Refusal> {
    let mut seen = BTreeSet::new();
    for (index, name) in names.enumerate() {
        let field = format!("{list}[{index}].name");
        if !name.split('.').all(text::is_dns_label) {
            let cure = "use lower-case letters, digits and dashes";
            return Err(Refusal::invalid(&field, format!("is {name:?}"), cure));
        }
        if !seen.insert(name) {
            return Err(Refusal::invalid(&field, format!("repeats {name:?}"), "rename one"));
        }
    }
    Ok(())
}

fn count(field: &str, value: Option<i32>) -> Result<Option<u32>, Refusal> {
    let negative = |_| Refusal::invalid(field, "is negative", "use 0 or more");
    value.map(|number| u32::try_from(number).map_err(negative)).transpose()
}
