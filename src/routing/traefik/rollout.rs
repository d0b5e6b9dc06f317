//! A Rollout's two weights in the user's TraefikService.

use serde::Deserialize;
use serde_json::{Value, json};

use super::KINDS;
use crate::model::fields::items;
use crate::model::{Child, Obstacle, Order, Wanted};
use crate::routing::edit::context::{Context, Sides, decode};
use crate::routing::edit::{Editor, Shift};

const NAME: &str = "weightedTraefikServiceName";
const BACKENDS: &str = "/spec/weighted/services";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Options {
    weighted_traefik_service_name: String,
}

struct Weighted {
    service: Child,
    sides: Sides,
    total: u32,
}

pub fn observe(options: &Value, context: &Context<'_>) -> Result<Box<dyn Editor>, Obstacle> {
    let Options { weighted_traefik_service_name: name } = decode(options, &context.field)?;
    let (services, namespace) = (context.services()?, context.names.namespace);
    let service = context.existing(NAME, &KINDS, namespace, &name)?;
    let sides = services.among(items(service.at(BACKENDS)), |entry| {
        let local = entry["namespace"].as_str().is_none_or(|it| it == namespace);
        entry["name"].as_str().filter(|_| local).unwrap_or_default()
    });
    let sides = sides.ok_or_else(|| services.not_in(&context.field(NAME), &service))?;
    Ok(Box::new(Weighted { service, sides, total: context.total }))
}

impl Editor for Weighted {
    fn name(&self) -> &'static str {
        "Traefik"
    }

    fn render(&self, shift: &Shift<'_>) -> Vec<Wanted> {
        let listed = items(self.service.at(BACKENDS));
        let services = self.sides.weighted(listed, shift.weight, self.total);
        vec![self.service.with(Order::Route, json!({"spec": {"weighted": {"services": services}}}))]
    }

    fn needs_endpoints(&self) -> bool {
        true
    }
}
