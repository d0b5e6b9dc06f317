//! The flags that say which objects are this operator's, and which replica acts on them.

use std::collections::BTreeSet;
use std::env;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use clap::Args;

use super::controllers::CONTROLLERS;
use super::{api, given, switch};
use crate::api::Api;
use crate::base::text;
use crate::base::time::parse_duration;
use crate::engine::Scope;
use crate::object::{Kind, Selector};
use crate::runtime::{Election, Reach, Rival};

#[derive(Args)]
#[command(next_help_heading = "Scope and leader election")]
pub struct ShareFlags {
    /// The APIs to serve
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = api, default_value = "canary,rollout,daemonset")]
    pub apis: Vec<Api>,
    /// Serve only these namespaces, and refuse references out of each [default: all]
    #[arg(long, short, value_name = "NAMES", env = "WATCH_NAMESPACE")]
    namespace: Option<String>,
    /// Serve only the operator's own namespace, unless --namespace names another
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    namespaced: bool,
    /// Refuse references to templates, alert providers, routes and keys in other namespaces
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    pub no_cross_namespace_refs: bool,
    /// Serve only objects whose labels match, such as 'shard=a' or '!shard'
    #[arg(long, value_name = "SELECTOR")]
    shard_selector: Option<String>,
    /// Serve only those of Argo's objects that have this controller-instance-id label
    #[arg(long, value_name = "ID")]
    instance_id: Option<String>,
    /// The namespaces in which an upstream controller's Lease or running Deployment keeps its API
    /// from being served: all, none, or a list. With standard, those that upstream is usually
    /// installed in and the operator's own, and elsewhere it holds only its own namespace
    #[arg(long, value_name = "NAMES", default_value = "standard")]
    upstream_leases: String,
    /// Act only while holding a Lease, so that several replicas can run [default: true]
    #[arg(long, alias = "enable-leader-election", value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, value_parser = switch, action = clap::ArgAction::Set)]
    leader_elect: Option<bool>,
    /// The name of the Lease. That of a shard or an instance gets a suffix
    #[arg(long, value_name = "NAME", default_value = "penstock")]
    leader_election_id: String,
    /// The namespace of the Lease [default: the operator's own]
    #[arg(long, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// How long a standby waits for a renewal
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = parse_duration)]
    leader_election_lease_duration: Duration,
    /// How long a leader goes on without one
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    leader_election_renew_deadline: Duration,
    /// The time between renewals
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    leader_election_retry_period: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read --shard-selector: {0}")]
    Selector(String),
    #[error(
        "cannot tell which namespace --namespaced means: set POD_NAMESPACE, or use --namespace"
    )]
    OwnNamespace,
    #[error(
        "the leader election's retry period, renew deadline and lease duration must be above zero, and each longer than the one before"
    )]
    Timing,
}

pub fn own_namespace() -> Option<String> {
    let mounted = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
    given(env::var("POD_NAMESPACE").ok()).or_else(|| given(std::fs::read_to_string(mounted).ok()))
}

impl ShareFlags {
    pub fn instance_id(&self) -> Option<String> {
        given(self.instance_id.clone())
    }

    /// Whether it watches releases that are meant for others.
    pub fn serves_a_part(&self) -> Result<bool, Error> {
        let is_shard = given(self.shard_selector.clone()).or(self.instance_id()).is_some();
        Ok(is_shard || self.scope()?.namespaces.len() > 1)
    }

    pub fn scope(&self) -> Result<Scope, Error> {
        let named = self.namespace.iter().flat_map(|names| names.split(','));
        let mut namespaces: Vec<String> =
            named.filter_map(|name| given(Some(name.to_owned()))).collect();
        if self.namespaced && namespaces.is_empty() {
            namespaces.push(own_namespace().ok_or(Error::OwnNamespace)?);
        }
        let confining = [
            (!namespaces.is_empty(), "--namespace"),
            (self.no_cross_namespace_refs, "--no-cross-namespace-refs"),
        ];
        Ok(Scope {
            selector: Selector::from_text(self.shard_selector.as_deref().unwrap_or_default())
                .map_err(Error::Selector)?,
            confined_by: confining.into_iter().find_map(|(is_set, flag)| is_set.then_some(flag)),
            namespaces,
            ..Scope::default()
        })
    }

    /// Upstream's controller for the API that `gate` stands for.
    pub fn rival(&self, gate: &Kind) -> Option<Rival> {
        let controller = CONTROLLERS.iter().find(|controller| controller.kind == gate.name)?;
        let instance = self.instance_id().filter(|_| controller.api == Api::Rollout);
        let program = instance.is_none().then_some(controller.image);
        let lease =
            instance.map_or(controller.lease.to_owned(), |id| format!("{}-{id}", controller.lease));
        let reach = match self.upstream_leases.trim() {
            "none" => return None,
            "all" | "" => Reach::Anywhere,
            "standard" => {
                let usual = controller.namespaces.iter().map(|name| (*name).to_owned());
                Reach::Standard(usual.chain(own_namespace()).collect())
            }
            names => Reach::Only(names.split(',').map(|name| name.trim().to_owned()).collect()),
        };
        (lease != self.leader_election_id).then_some(Rival { lease, program, reach })
    }

    pub fn election(&self) -> Result<Option<Election>, Error> {
        let (duration, renew_deadline, retry_period) = (
            self.leader_election_lease_duration,
            self.leader_election_renew_deadline,
            self.leader_election_retry_period,
        );
        if ![Duration::ZERO, retry_period, renew_deadline, duration]
            .is_sorted_by(|shorter, longer| shorter < longer)
        {
            return Err(Error::Timing);
        }
        // Replicas must go on agreeing on this name across an upgrade.
        let selector: Option<String> =
            given(self.shard_selector.clone()).map(|text| text.split_whitespace().collect());
        let suffix = match (selector, self.instance_id()) {
            (None, None) => String::new(),
            (selector, id) => format!(
                "-{:.8}",
                text::digest(&format!(
                    "{} {}",
                    selector.unwrap_or_default(),
                    id.unwrap_or_default()
                ))
            ),
        };
        // Two installations that never asked for an election must not end up waiting for each other.
        let (namespaces, apis) = (self.scope()?.namespaces, &self.apis);
        let serves_all = namespaces.is_empty() && Api::ALL.iter().all(|api| apis.contains(api));
        let scope = if self.leader_elect.is_some() || serves_all {
            String::new()
        } else {
            let served =
                CONTROLLERS.iter().filter(|it| apis.contains(&it.api)).map(|it| it.api_name);
            let names: BTreeSet<&str> = namespaces.iter().map(String::as_str).collect();
            format!("-{:.8}", text::digest(&served.chain(names).collect::<Vec<_>>().join(" ")))
        };
        let host = ["POD_NAME", "HOSTNAME"].into_iter().find_map(|name| given(env::var(name).ok()));
        Ok(self.leader_elect.unwrap_or(true).then(|| Election {
            name: format!("{}{suffix}{scope}", self.leader_election_id),
            namespace: given(self.leader_election_namespace.clone()).or_else(own_namespace),
            identity: format!(
                "{}_{:016x}",
                host.as_deref().unwrap_or("penstock"),
                RandomState::new().hash_one(std::process::id())
            ),
            duration,
            renew_deadline,
            retry_period,
        }))
    }
}
