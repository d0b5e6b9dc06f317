//! A Rollout's two weights in the user's TraefikService.

use serde::Deserialize;
use serde_json::{Value, json};

use super::KINDS;
use crate::base::fields::items;
use crate::object::{Child, Obstacle, Order, Wanted};
use crate::routers::edit::context::{Context, Services, Sides, decode};
use crate::routers::edit::{Editor, Shift};

const NAME: &str = "weightedTraefikServiceName";
const BACKENDS: &str = "/spec/weighted/services";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Options {
    weighted_traefik_service_name: String,
}

struct Weighted {
    route: Option<(Child, Sides)>,
    total: u32,
}

pub fn observe(options: &Value, context: &Context<'_>) -> Result<Box<dyn Editor>, Obstacle> {
    let Options { weighted_traefik_service_name: name } = decode(options, &context.field)?;
    let route = context.usable(route(context, &name, &context.services()?))?;
    Ok(Box::new(Weighted { route, total: context.total }))
}

fn route(
    context: &Context<'_>,
    name: &str,
    services: &Services,
) -> Result<(Child, Sides), Obstacle> {
    let namespace = context.names.namespace;
    let service = context.existing(NAME, &KINDS, namespace, name)?;
    let sides = services.among(items(service.at(BACKENDS)), |entry| {
        let local = entry["namespace"].as_str().is_none_or(|it| it == namespace);
        entry["name"].as_str().filter(|_| local).unwrap_or_default()
    });
    let sides = sides.ok_or_else(|| services.not_in(&context.field(NAME), &service))?;
    Ok((service, sides))
}

impl Editor for Weighted {
    fn name(&self) -> &'static str {
        "Traefik"
    }

    fn render(&self, shift: &Shift<'_>) -> Vec<Wanted> {
        let Some((service, sides)) = &self.route else { return Vec::new() };
        let listed = items(service.at(BACKENDS));
        let services = sides.weighted(listed, shift.weight, self.total);
        vec![service.with(Order::Route, json!({"spec": {"weighted": {"services": services}}}))]
    }

    fn has_routes(&self) -> bool {
        self.route.is_some()
    }

    fn needs_endpoints(&self) -> bool {
        self.has_routes()
    }
}
