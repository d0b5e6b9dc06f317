//! A Rollout's two weights in each route of the user's HTTPProxies that lists both Services.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{KINDS, serving};
use crate::base::Refusal;
use crate::base::fields::items;
use crate::object::{Child, Obstacle, Order, Wanted};
use crate::routers::claims::put;
use crate::routers::edit::context::{Context, Services, decode};
use crate::routers::edit::{Editor, Shift};

const NAMES: &str = "httpProxies";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Options {
    http_proxies: BTreeSet<String>,
}

struct Proxies {
    proxies: Vec<Child>,
    services: Services,
    total: u32,
}

pub fn observe(options: &Value, context: &Context<'_>) -> Result<Box<dyn Editor>, Obstacle> {
    let Options { http_proxies: names } = decode(options, &context.field)?;
    let (services, field) = (context.services()?, context.field(NAMES));
    if names.is_empty() {
        return Err(Refusal::invalid(&field, "is missing", "name at least one HTTPProxy").into());
    }
    let mut proxies = Vec::new();
    for name in &names {
        proxies.extend(context.usable(proxy(context, name, &services))?);
    }
    Ok(Box::new(Proxies { proxies, services, total: context.total }))
}

fn proxy(context: &Context<'_>, name: &str, services: &Services) -> Result<Child, Obstacle> {
    let field = context.field(NAMES);
    let proxy = context.existing(NAMES, &KINDS, context.names.namespace, name)?;
    let lists = items(proxy.at("/spec/routes")).iter().map(|route| items(&route["services"]));
    let rooms = lists.filter_map(|it| Some(services.among(it, serving)?.room(it, context.total)));
    match rooms.min() {
        None => Err(services.not_in(&field, &proxy).into()),
        Some(0) => {
            let problem = format!("names {}, where other Services take it all", proxy.key);
            let cure = format!("keep their weights below {} in all", context.total);
            Err(Refusal::invalid(&field, problem, &cure).into())
        }
        Some(_) => Ok(proxy),
    }
}

impl Proxies {
    /// The weight is a share of what the route's other Services leave.
    fn route(&self, route: &Value, weight: u32) -> Value {
        let listed = items(&route["services"]);
        let Some(sides) = self.services.among(listed, serving) else { return route.clone() };
        let room = sides.room(listed, self.total);
        let share = u64::from(room) * u64::from(weight) / u64::from(self.total);
        let services = sides.weighted(listed, u32::try_from(share).unwrap_or(room), room);
        put(route, "services", &json!(services))
    }
}

impl Editor for Proxies {
    fn name(&self) -> &'static str {
        "Contour"
    }

    fn render(&self, shift: &Shift<'_>) -> Vec<Wanted> {
        let render = |proxy: &Child| {
            let routes = items(proxy.at("/spec/routes")).iter();
            let routes: Value = routes.map(|route| self.route(route, shift.weight)).collect();
            proxy.with(Order::Route, json!({"spec": {"routes": routes}}))
        };
        self.proxies.iter().map(render).collect()
    }

    fn rejection(&self) -> Option<String> {
        self.proxies.iter().find_map(super::rejection)
    }
}
