//! Which routes of a VirtualService a Rollout steers.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::base::Refusal;
use crate::base::fields::items;
use crate::object::Key;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Selection {
    name: String,
    pub routes: Vec<String>,
    tls_routes: Vec<Listener>,
    tcp_routes: Vec<Listener>,
}

/// TLS and TCP routes have no names, and are known by what they match.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Listener {
    port: u64,
    sni_hosts: BTreeSet<String>,
}

impl Listener {
    fn is(&self, route: &Value) -> bool {
        let matches = items(&route["match"]);
        let hosts = matches.iter().flat_map(|it| items(&it["sniHosts"])).filter_map(Value::as_str);
        let ports: BTreeSet<u64> =
            matches.iter().map(|it| it["port"].as_u64().unwrap_or_default()).collect();
        (ports == [self.port].into() || ports.is_empty() && self.port == 0)
            && hosts.map(str::to_owned).collect::<BTreeSet<_>>() == self.sni_hosts
    }
}

impl Selection {
    /// The name and the namespace, from `name` or `name.namespace`.
    pub fn address<'a>(&'a self, home: &'a str) -> (&'a str, &'a str) {
        let mut labels = self.name.split('.');
        (labels.next().unwrap_or_default(), labels.next().unwrap_or(home))
    }

    pub fn names_routes_of(&self, protocol: &str) -> bool {
        match protocol {
            "http" => !self.routes.is_empty(),
            "tls" => !self.tls_routes.is_empty(),
            _ => !self.tcp_routes.is_empty(),
        }
    }

    /// The positions of the chosen ones among the `routes` of a protocol. By default that is the
    /// only one, or else the first HTTP route without a name.
    pub fn choose(
        &self,
        protocol: &str,
        routes: &[&Value],
        field: &str,
        key: &Key,
    ) -> Result<Vec<usize>, Refusal> {
        if !self.names_routes_of(protocol) {
            let unnamed = |route: &&Value| protocol == "http" && route["name"].is_null();
            let default = if routes.len() == 1 { Some(0) } else { routes.iter().position(unnamed) };
            return Ok(Vec::from_iter(default));
        }
        let mut chosen = Vec::new();
        let mut take = |option: String, is: &dyn Fn(&Value) -> bool| {
            let before = chosen.len();
            chosen.extend(routes.iter().enumerate().filter(|(_, it)| is(it)).map(|(i, _)| i));
            if chosen.len() > before {
                return Ok(());
            }
            let (field, problem) = (format!("{field}.{option}"), format!("is no route of {key}"));
            Err(Refusal::missing(&field, problem, "add the route, or correct this entry"))
        };
        if protocol == "http" {
            for (index, name) in self.routes.iter().enumerate() {
                take(format!("routes[{index}]"), &|route| route["name"] == name.as_str())?;
            }
        } else {
            let listeners = if protocol == "tls" { &self.tls_routes } else { &self.tcp_routes };
            for (index, listener) in listeners.iter().enumerate() {
                take(format!("{protocol}Routes[{index}]"), &|route| listener.is(route))?;
            }
        }
        Ok(chosen)
    }
}
