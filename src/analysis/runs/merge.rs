//! Merging templates into one run.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::analysis::resolve::Resolver;
use crate::api::argo::{
    AnalysisRunSpec, AnalysisTemplateSpec, Argument, DryRun, MeasurementRetention, TemplateRef,
};
use crate::base::{Refusal, fields, values};
use crate::object::kind::{ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE};
use crate::object::{Key, Obstacle};

const MOST_TEMPLATES: usize = 100;

/// The `spec` of a run of `templates`, which `field` names. Arguments that no template declares
/// are left out.
pub fn run_spec(
    resolver: &Resolver<'_>,
    field: &str,
    templates: &[TemplateRef],
    args: &[Value],
    dry_run: &[DryRun],
    retention: &[MeasurementRetention],
) -> Result<Value, Obstacle> {
    let rules =
        dry_run.iter().map(|it| &it.metric_name).chain(retention.iter().map(|it| &it.metric_name));
    resolver.budget.bytes(rules.map(String::len).sum()).map_err(|lack| lack.at(field))?;
    let mut run = AnalysisRunSpec {
        dry_run: dry_run.to_vec(),
        measurement_retention: retention.to_vec(),
        ..AnalysisRunSpec::default()
    };
    for template in gather(resolver, field, templates)? {
        run.metrics.extend(template.metrics);
        run.dry_run.extend(template.dry_run);
        run.measurement_retention.extend(template.measurement_retention);
        let searches = template.args.len() * (run.args.len() + template.args.len()) / 8;
        resolver.budget.steps(searches).map_err(|lack| lack.at(field))?;
        for arg in template.args {
            declare(&mut run.args, arg).map_err(|refusal| refusal.under(field))?;
        }
    }
    for arg in args {
        let given = Argument::deserialize(arg).map_err(|error| {
            Refusal::invalid(field, format!("has an unreadable argument: {error}"), "correct it")
        })?;
        match run.args.iter_mut().find(|declared| declared.name == given.name) {
            Some(declared) if given.value.is_some() => declared.value = given.value,
            Some(declared) if given.value_from.is_some() => declared.value_from = given.value_from,
            _ => {}
        }
    }
    let mut spec = fields::without_nulls(json!(run));
    values::check_lengths(&spec, "spec")
        .and_then(|()| super::metrics(&run, resolver.budget))
        .map_err(|refusal| refusal.under(field))?;
    if let Some(spec) = spec.as_object_mut() {
        spec.retain(|_, value| *value != json!([]) && *value != false);
    }
    Ok(spec)
}

/// Each template once, however often it is named, which also ends any cycle.
fn gather(
    resolver: &Resolver<'_>,
    field: &str,
    roots: &[TemplateRef],
) -> Result<Vec<AnalysisTemplateSpec>, Obstacle> {
    let mut pending: Vec<TemplateRef> = roots.iter().rev().cloned().collect();
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    while let Some(TemplateRef { template_name, cluster_scope }) = pending.pop() {
        let key = match cluster_scope {
            Some(true) => Key::new(&CLUSTER_ANALYSIS_TEMPLATE, "", &template_name),
            _ => Key::new(&ANALYSIS_TEMPLATE, resolver.namespace, &template_name),
        };
        if !seen.insert(key.clone()) {
            continue;
        }
        if seen.len() > MOST_TEMPLATES {
            let problem = format!("leads to more than {MOST_TEMPLATES} templates");
            return Err(Refusal::invalid(field, problem, "use fewer").into());
        }
        let object = resolver.object(&key, field)?;
        let template: AnalysisTemplateSpec =
            object.decode("spec").map_err(|refusal| refusal.within(&key).under(field))?;
        pending.extend(template.templates.iter().rev().cloned());
        found.push(template);
    }
    Ok(found)
}

fn declare(declared: &mut Vec<Argument>, arg: Argument) -> Result<(), Refusal> {
    let Some(earlier) = declared.iter_mut().find(|earlier| earlier.name == arg.name) else {
        declared.push(arg);
        return Ok(());
    };
    match (&earlier.value, &arg.value) {
        (Some(one), Some(other)) if one != other => {
            let problem = format!("is {one:?} in one template and {other:?} in another");
            return Err(Refusal::invalid(&format!("args.{}", arg.name), problem, "keep one"));
        }
        (None, _) if arg.value.is_some() || arg.value_from.is_some() => *earlier = arg,
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Budget;
    use crate::object::{Cluster, Kind, Object, Unreadable};

    /// Specs by name. Those of the cluster start with a slash.
    struct Templates(Value);

    impl Cluster for Templates {
        fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
            let name = format!("{}{}", if key.kind.namespaced { "" } else { "/" }, key.name);
            Ok(self.0.get(name).map(|spec| json!({"spec": spec}).into()))
        }

        fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
            Ok(Vec::new())
        }
    }

    fn metric(name: &str) -> Value {
        json!({"name": name, "provider": {"web": {"url": "http://{{args.host}}"}}})
    }

    fn merged(templates: Value) -> Result<Value, Obstacle> {
        let root = [TemplateRef { template_name: "a".to_owned(), cluster_scope: None }];
        let args = [json!({"name": "host", "value": "given"}), json!({"name": "x", "value": ""})];
        let (cluster, budget) = (&Templates(templates), &Budget::default());
        run_spec(
            &Resolver { cluster, namespace: "shop", budget },
            "steps[0]",
            &root,
            &args,
            &[],
            &[],
        )
    }

    #[test]
    fn nested_templates_are_merged_once_even_in_a_cycle() {
        let spec = merged(json!({
            "a": {
                "metrics": [metric("one")],
                "args": [{"name": "host"}],
                "templates": [{"templateName": "a", "clusterScope": true}],
            },
            "/a": {
                "metrics": [metric("two")],
                "args": [{"name": "host", "value": "default"}],
                "templates": [{"templateName": "a"}],
            },
        }));
        let args = json!([{"name": "host", "value": "given"}]);
        assert_eq!(spec, Ok(json!({"metrics": [metric("one"), metric("two")], "args": args})));
    }

    #[test]
    fn a_refusal_names_the_field_and_the_cause() {
        let host = json!([{"name": "host"}]);
        for (template, cause) in [
            (json!({"templates": [{"templateName": "b"}]}), "AnalysisTemplate b.shop"),
            (json!({"metrics": [metric("m"), metric("m")], "args": host}), "same name 'm'"),
            (json!({"metrics": [metric("m")], "args": [{"name": "y"}]}), "args.y was not resolved"),
            (json!({"metrics": [metric("m")]}), "failed to resolve {{args.host}}"),
            (json!({"metrics": [{"name": "m", "provider": {"kayenta": {}}}]}), "kayenta"),
        ] {
            let Err(Obstacle::Refused(refusal)) = merged(json!({"a": template})) else {
                unreachable!("{cause} was accepted")
            };
            let message = refusal.to_string();
            assert!(message.starts_with("steps[0]") && message.contains(cause), "{message}");
        }
    }
}
