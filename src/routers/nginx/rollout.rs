//! A Rollout's canary Ingress beside each of the user's.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{KINDS, backends, canary_ingress, steering};
use crate::base::{Labels, Refusal, RefusalReason};
use crate::object::{Child, Obstacle, Order, Wanted};
use crate::routers::edit::context::{Context, Services, decode};
use crate::routers::edit::{Editor, Shift};
use crate::routers::route::find;

const DEFAULT_PREFIX: &str = "nginx.ingress.kubernetes.io";
/// NGINX takes everything else from the user's Ingress by itself.
const CLASS: &str = "kubernetes.io/ingress.class";
const SUFFIX: &str = "-canary";
const MAX_NAME: usize = 253;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Options {
    stable_ingress: String,
    stable_ingresses: BTreeSet<String>,
    annotation_prefix: String,
    additional_ingress_annotations: Labels,
    canary_ingress_annotations: Labels,
}

struct Ingresses {
    /// Each of the user's Ingresses, if it is usable, with the canary Ingress beside it.
    pairs: Vec<(Option<Child>, Child)>,
    services: Services,
    /// What the names of NGINX's annotations start with.
    prefix: String,
    annotations: Labels,
    total: u32,
}

pub fn observe(options: &Value, context: &Context<'_>) -> Result<Box<dyn Editor>, Obstacle> {
    let options: Options = decode(options, &context.field)?;
    let services = context.services()?;
    let (option, names) = match (options.stable_ingress, options.stable_ingresses) {
        (one, many) if many.is_empty() => ("stableIngress", [one].into()),
        (one, many) if one.is_empty() => ("stableIngresses", many),
        _ => {
            let problem = "has both stableIngress and stableIngresses";
            return Err(Refusal::invalid(&context.field, problem, "keep one of them").into());
        }
    };
    let mut pairs = Vec::new();
    for name in &names {
        let source = context.usable(source(context, option, name, &services))?;
        pairs.extend(context.usable(copy(context, name))?.map(|copy| (source, copy)));
    }

    let prefix = Some(&*options.annotation_prefix).filter(|it| !it.is_empty());
    let prefix = prefix.unwrap_or(DEFAULT_PREFIX);
    let prefixed = options.additional_ingress_annotations.into_iter().map(|(key, value)| {
        (if key.starts_with(prefix) { key } else { format!("{prefix}/{key}") }, value)
    });
    let mut annotations = prefixed.chain(options.canary_ingress_annotations).collect();
    steering::make_acceptable(&mut annotations, &format!("{prefix}/canary"), &context.field)?;
    let prefix = prefix.to_owned();
    Ok(Box::new(Ingresses { pairs, services, prefix, annotations, total: context.total }))
}

fn source(
    context: &Context<'_>,
    option: &str,
    name: &str,
    services: &Services,
) -> Result<Child, Obstacle> {
    let source = context.existing(option, &KINDS, context.names.namespace, name)?;
    if backends(&source, &services.stable, &services.canary).iter().all(|(_, it)| it.is_null()) {
        let problem = format!("names {}, which has no backend {}", source.key, services.stable);
        let cure = "point a path at the stable Service";
        return Err(Refusal::invalid(&context.field(option), problem, cure).into());
    }
    Ok(source)
}

fn copy(context: &Context<'_>, name: &str) -> Result<Child, Obstacle> {
    let (namespace, rollout) = (context.names.namespace, context.names.rollout);
    let stem: String = format!("{rollout}-{name}").chars().take(MAX_NAME - SUFFIX.len()).collect();
    let copy = find(context.cluster, &KINDS, namespace, &format!("{stem}{SUFFIX}"))?;
    let controller = copy.live.as_ref().and_then(|live| live.controller());
    if controller.is_some_and(|owner| owner["kind"] != "Rollout" || owner["name"] != rollout) {
        let cure = "delete it, or rename the stable Ingress";
        let problem = "belongs to another controller";
        return Err(Refusal::of_object(RefusalReason::Conflict, &copy.key, problem, cure).into());
    }
    Ok(copy)
}

fn removed(copy: &Child) -> Wanted {
    let mut removal = copy.deleted();
    removal.order = Order::Route;
    removal
}

impl Editor for Ingresses {
    fn name(&self) -> &'static str {
        "NGINX"
    }

    fn render(&self, shift: &Shift<'_>) -> Vec<Wanted> {
        let Self { prefix, services, .. } = self;
        let steering = &format!("{prefix}/canary");
        let (weight, total) = steering::scaled(shift.weight, self.total);
        let render = |(source, copy): &(Option<Child>, Child)| {
            let Some(source) = source else { return removed(copy) };
            let class = source.at("/metadata/annotations")[CLASS].as_str();
            let mut annotations: Labels =
                class.map(|class| (CLASS.to_owned(), class.to_owned())).into_iter().collect();
            annotations.extend(self.annotations.clone());
            annotations.insert(steering.clone(), "true".to_owned());
            annotations.insert(format!("{steering}-weight"), weight.to_string());
            if total != 100 {
                annotations.insert(format!("{steering}-weight-total"), total.to_string());
            }
            annotations.extend(steering::unpinning(source, prefix).filter(|_| weight == 0));
            let backends = backends(source, &services.stable, &services.canary);
            canary_ingress(source, copy, steering, &Labels::new(), &annotations, &backends)
                .created_for(shift.controller)
        };
        self.pairs.iter().map(render).collect()
    }

    /// Deletes the canary Ingresses. Even with no weight they would go on routing by header, and
    /// keep another canary Ingress from working.
    fn put_back(&self, _: &Shift<'_>) -> Vec<Wanted> {
        self.pairs.iter().map(|(_, copy)| removed(copy)).collect()
    }

    /// The user's Ingress names one Service for good.
    fn swaps_services(&self) -> bool {
        false
    }
}
