//! The routes that a Rollout's Gateway API options name or select.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{NEW, OLD, route_kind};
use crate::base::Refusal;
use crate::object::{Child, Kind, Object, Obstacle, Selector};
use crate::routers::edit::context::{Context, decode};
use crate::routers::edit::ledger::Ledger;
use crate::routers::route::first_served;

struct Protocol {
    option: &'static str,
    kinds: &'static [Kind],
    has_headers: bool,
}

const V1: &str = NEW.api_version;
const ALPHA: &str = "gateway.networking.k8s.io/v1alpha2";

static PROTOCOLS: [Protocol; 4] = [
    Protocol { option: "httpRoute", kinds: &[NEW, OLD], has_headers: true },
    Protocol {
        option: "grpcRoute",
        kinds: &[
            route_kind(V1, "GRPCRoute", "grpcroutes"),
            route_kind(ALPHA, "GRPCRoute", "grpcroutes"),
        ],
        has_headers: true,
    },
    Protocol {
        option: "tcpRoute",
        kinds: &[
            route_kind(ALPHA, "TCPRoute", "tcproutes"),
            route_kind(V1, "TCPRoute", "tcproutes"),
        ],
        has_headers: false,
    },
    Protocol {
        option: "tlsRoute",
        kinds: &[
            route_kind(V1, "TLSRoute", "tlsroutes"),
            route_kind(ALPHA, "TLSRoute", "tlsroutes"),
        ],
        has_headers: false,
    },
];

pub struct Found {
    pub child: Child,
    /// The option that led to it.
    pub field: String,
    pub takes_header_routes: bool,
    pub choice: Choice,
}

/// How the options lead to a route. Of several ways, the first counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    Named,
    Selected,
    /// The route was selected when last written but no longer is, so it has to be put back.
    Dropped,
}

/// The ledger's item on a selected route that is shifted.
pub const SELECTED: &str = "weights";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Listed {
    name: String,
    #[serde(default)]
    use_header_routes: bool,
}

/// Each route once, however many of the `options` lead to it.
pub fn routes(
    options: &BTreeMap<String, Value>,
    namespace: &str,
    context: &Context<'_>,
) -> Result<Vec<Found>, Obstacle> {
    let mut found: Vec<Found> = Vec::new();
    for (option, wire) in options {
        let field = context.field(option);
        let unknown = || {
            let cure = "name routes with httpRoute, httpRoutes or httpRouteSelector, or the same \
                        for grpc, tcp and tls";
            Refusal::unsupported(&field, "is not an option", cure)
        };
        let (protocol, form) = PROTOCOLS
            .iter()
            .find_map(|protocol| Some((protocol, option.strip_prefix(protocol.option)?)))
            .ok_or_else(unknown)?;
        let named = |listed: Vec<Listed>| -> Result<Vec<(Child, bool, Choice)>, Obstacle> {
            let mut children = Vec::new();
            for Listed { name, use_header_routes } in listed {
                let found = context.existing(option, protocol.kinds, namespace, &name);
                children.extend(
                    context.usable(found)?.map(|child| (child, use_header_routes, Choice::Named)),
                );
            }
            Ok(children)
        };
        let children = match form {
            "" => named(vec![Listed { name: decode(wire, &field)?, use_header_routes: true }])?,
            "s" => named(decode(wire, &field)?)?,
            "Selector" => context
                .usable(selected(wire, &field, protocol.kinds, namespace, context))?
                .unwrap_or_default(),
            _ => return Err(unknown().into()),
        };
        for (child, headers, choice) in children {
            let takes_header_routes = headers && protocol.has_headers;
            match found.iter_mut().find(|known| known.child.key == child.key) {
                Some(known) => {
                    known.takes_header_routes |= takes_header_routes;
                    known.choice = known.choice.min(choice);
                }
                None => {
                    found.push(Found { child, field: field.clone(), takes_header_routes, choice })
                }
            }
        }
    }
    if found.is_empty() && context.is_whole() {
        let cure = "set httpRoute, or one of its siblings";
        return Err(Refusal::invalid(&context.field, "names no route", cure).into());
    }
    Ok(found)
}

fn selected(
    wire: &Value,
    field: &str,
    kinds: &'static [Kind],
    namespace: &str,
    context: &Context<'_>,
) -> Result<Vec<(Child, bool, Choice)>, Obstacle> {
    let selector = Selector::parse(wire, field)?;
    let (kind, all) = first_served(kinds, |kind| {
        Ok((kind, context.cluster.related(kind, namespace, namespace)?))
    })?;
    let choose = |route: &Object| {
        let child = Child::existing(kind, route);
        if selector.matches(&route.labels_at("/metadata/labels")) {
            return Some((child, true, Choice::Selected));
        }
        Ledger::on(&child, context.names).has(SELECTED).then_some((child, false, Choice::Dropped))
    };
    let chosen: Vec<_> = all.iter().filter_map(choose).collect();
    if chosen.iter().all(|(.., choice)| *choice == Choice::Dropped) {
        let problem = format!("selects no {} in {namespace}", kind.name);
        context.faults.borrow_mut().push(Refusal::missing(
            field,
            problem,
            "label one, or correct the selector",
        ));
    }
    Ok(chosen)
}
