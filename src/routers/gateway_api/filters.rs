//! The filters of an HTTPRoute's rules: headers, rewrites, mirrors, CORS and cookies.

use serde_json::{Value, json};

use super::{reference, service_in, service_reference};
use crate::api::flagger::{HeaderChanges, Rewrite, ServiceSpec};
use crate::base::fields::{self, items};
use crate::base::time::parse_duration;
use crate::base::{Labels, Refusal, Weight};
use crate::routers::Route;
use crate::routers::claims::{Claims, put, put_all, unless_empty};
use crate::routers::options::{given, known_fields};
use crate::routers::rules::Rule;

const RESPONSE: &str = "ResponseHeaderModifier";
const MIRROR: &str = "RequestMirror";
const PREFIX: &str = "ReplacePrefixMatch";
const FULL_PATH: &str = "ReplaceFullPath";
const ADDED: &str = "responseHeaderModifier.add";
/// Each type of filter that `spec.service` can ask for, and the field that holds its settings.
const TYPES: [(&str, &str); 5] = [
    ("RequestHeaderModifier", "requestHeaderModifier"),
    (RESPONSE, "responseHeaderModifier"),
    ("URLRewrite", "urlRewrite"),
    (MIRROR, "requestMirror"),
    ("CORS", "cors"),
];

pub struct Filters(Vec<Value>);

impl Filters {
    pub fn parse(spec: &ServiceSpec) -> Result<Self, Refusal> {
        let headers = spec.headers.as_ref();
        let mirrors = spec.mirror.iter().enumerate().map(|(index, it)| mirror(&it.0, index));
        let settings: [Vec<Value>; TYPES.len()] = [
            Vec::from_iter(headers.and_then(|it| it.request.as_ref()).map(changes)),
            Vec::from_iter(headers.and_then(|it| it.response.as_ref()).map(changes)),
            Vec::from_iter(spec.rewrite.as_ref().map(rewrite).transpose()?),
            mirrors.collect::<Result<_, _>>()?,
            Vec::from_iter(spec.cors_policy.as_ref().map(|it| cors(&it.0)).transpose()?),
        ];
        let filters = TYPES.into_iter().zip(settings).flat_map(|((kind, field), settings)| {
            let set = settings.into_iter().map(unless_empty).filter(|it| !it.is_null());
            set.map(move |settings| json!({"type": kind, field: settings}))
        });
        Ok(Self(filters.collect()))
    }

    /// These filters, after those of `live` that others wrote.
    pub fn over(&self, route: &Route, live: &[Value], claims: &mut Claims<'_>) -> Self {
        let mut filters = live.to_vec();
        filters.retain(|filter| {
            service_in(&route.namespace, &filter["requestMirror"]["backendRef"])
                != route.canary.service
        });
        for (kind, _) in TYPES {
            let asked = self.0.iter().any(|filter| filter["type"] == kind);
            if claims.takes(&format!("filters.{kind}"), asked) {
                filters.retain(|filter| filter["type"] != kind);
            }
        }
        Self([filters, self.0.clone()].concat())
    }

    /// These filters, and those that one rule adds.
    pub fn of(&self, route: &Route, rule: &Rule<'_>) -> Vec<Value> {
        let mirror = rule.mirror.map(|weight| {
            // CRDs before 1.3 have no `percent`, and need none to copy everything.
            let percent = Some(weight).filter(|weight| *weight < Weight::ALL);
            let canary = service_reference(route, &route.canary.service);
            json!({"type": MIRROR, "requestMirror": {"backendRef": canary, "percent": percent}})
        });
        with_cookie(self.0.iter().cloned().chain(mirror).collect(), rule.expiry.as_deref())
    }

    pub fn rewrites_prefix(&self) -> bool {
        self.0.iter().any(|filter| filter["urlRewrite"]["path"]["type"] == PREFIX)
    }
}

/// A list may hold one response filter, which may add a header once. So a cookie joins the filter
/// that is there, in place of any that it sets.
pub fn with_cookie(mut filters: Vec<Value>, cookie: Option<&str>) -> Vec<Value> {
    let Some(cookie) = cookie else { return filters };
    if !filters.iter().any(|filter| filter["type"] == RESPONSE) {
        filters.push(json!({"type": RESPONSE}));
    }
    for filter in filters.iter_mut().filter(|filter| filter["type"] == RESPONSE) {
        let cookie = json!({"name": "Set-Cookie", "value": cookie});
        *filter = put(filter, ADDED, &other_headers(filter).chain([cookie]).collect());
    }
    filters
}

pub fn without_cookie(filters: &[Value]) -> Vec<Value> {
    let stripped = |filter: &Value| {
        if filter["type"] != RESPONSE {
            return Some(filter.clone());
        }
        let rest = put(filter, ADDED, &unless_empty(Value::from_iter(other_headers(filter))));
        Some(rest).filter(|rest| !rest["responseHeaderModifier"].is_null())
    };
    filters.iter().filter_map(stripped).collect()
}

fn other_headers(filter: &Value) -> impl Iterator<Item = Value> {
    let added = items(&filter["responseHeaderModifier"]["add"]).iter();
    added.filter(|header| header["name"] != "Set-Cookie").cloned()
}

fn changes(wire: &HeaderChanges) -> Value {
    let list = |headers: &Labels| {
        let entries = headers.iter().map(|(name, value)| json!({"name": name, "value": value}));
        unless_empty(Value::from_iter(entries))
    };
    json!({"add": list(&wire.add), "set": list(&wire.set), "remove": unless_empty(&wire.remove)})
}

fn rewrite(wire: &Rewrite) -> Result<Value, Refusal> {
    let (kind, field) = match given(&wire.kind) {
        None | Some(FULL_PATH) => (FULL_PATH, "replaceFullPath"),
        Some(PREFIX) => (PREFIX, "replacePrefixMatch"),
        Some(other) => {
            let cure = format!("use {FULL_PATH} or {PREFIX}");
            return Err(Refusal::invalid(
                "spec.service.rewrite.type",
                format!("is {other:?}"),
                &cure,
            ));
        }
    };
    let path = given(&wire.uri).map(|uri| json!({"type": kind, field: uri}));
    Ok(json!({"hostname": given(&wire.authority), "path": path}))
}

fn mirror(wire: &Value, index: usize) -> Result<Value, Refusal> {
    let field = format!("spec.service.mirror[{index}]");
    known_fields(wire, &field, &["backendRef", "fraction", "percent"])?;
    let backend = reference(
        &wire["backendRef"],
        &format!("{field}.backendRef"),
        &["group", "kind", "name", "namespace", "port"],
        json!({"group": "", "kind": "Service"}),
    )?;
    let fraction = fields::keeping(&wire["fraction"], &json!({"denominator": 100}));
    Ok(put_all(wire, &[("backendRef", backend), ("fraction", fraction)]))
}

fn cors(wire: &Value) -> Result<Value, Refusal> {
    const FIELD: &str = "spec.service.corsPolicy";
    let lists = ["allowHeaders", "allowMethods", "exposeHeaders"];
    let others = ["allowCredentials", "allowOrigin", "allowOrigins", "maxAge"];
    known_fields(wire, FIELD, &[&lists[..], &others].concat())?;
    let mut origins = items(&wire["allowOrigin"]).to_vec();
    for origin in items(&wire["allowOrigins"]) {
        known_fields(origin, &format!("{FIELD}.allowOrigins"), &["exact"])?;
        origins.extend(origin.get("exact").filter(|it| !origins.contains(it)).cloned());
    }
    let max_age = match &wire["maxAge"] {
        Value::Null => 5,
        age => parse_duration(age.as_str().unwrap_or_default())
            .map_err(|cure| {
                Refusal::invalid(&format!("{FIELD}.maxAge"), format!("is {age}"), &cure.to_string())
            })?
            .as_secs()
            .max(1),
    };
    let settings = json!({
        "allowOrigins": unless_empty(origins),
        "allowCredentials": (wire["allowCredentials"] == true).then_some(true),
        "maxAge": max_age,
    });
    Ok(put_all(&settings, &lists.map(|name| (name, unless_empty(&wire[name])))))
}
