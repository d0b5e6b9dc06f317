//! The subcommands that look at a release in a cluster, or steer it.

pub mod approve;
pub mod command;
pub mod diff;
mod edit;
pub mod explain;
pub mod finalizers;
pub mod history;
pub mod list;
mod picture;
pub mod restart;
pub mod set_image;
pub mod status;
pub mod test_message;
pub mod undo;

use std::error::Error;
use std::path::PathBuf;

use clap::Args;
use clap_complete::ArgValueCompleter;

use crate::cli::completion;
use crate::kinds::{Release, is_name};
use crate::object::{Key, Object};
use crate::release::overview::Overview;
use crate::runtime::{Connection, Console, Failure, Follower};

#[derive(Args, Clone)]
pub struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(long, short, value_name = "NAME", add = ArgValueCompleter::new(completion::namespaces))]
    pub namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(Args)]
pub struct TargetFlags {
    /// As in kubectl: canary/shop, ro/shop, eds/agent or rg/shop
    #[arg(value_name = "KIND/NAME", add = ArgValueCompleter::new(completion::releases))]
    object: String,
    /// The name, after a kind that stands alone
    #[arg(hide = true, add = ArgValueCompleter::new(completion::names))]
    name: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// One release, which existed when it was looked up.
struct Target {
    release: &'static Release,
    key: Key,
    found: Object,
    console: Console,
    /// The flags that another command needs to reach it.
    flags: String,
}

/// As in `deployment/shop`.
fn name_of(key: &Key) -> String {
    let release = Release::all().find(|it| it.kind == key.kind);
    format!("{}/{}", release.map_or(key.kind.name, |it| it.name).to_lowercase(), key.name)
}

impl ClusterFlags {
    pub fn connection(&self) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            server: None,
        }
    }

    pub fn open(&self) -> Result<Console, Box<dyn Error>> {
        Ok(Console::open(self.connection(), self.namespace.clone())?)
    }
}

impl TargetFlags {
    /// For what needs a release's own pods or history.
    fn open(&self) -> Result<Target, Box<dyn Error>> {
        let target = self.open_with_groups()?;
        if target.release.is_group() {
            let (name, flags) = (target.name(), &target.flags);
            return Err(format!("that is for one release, and {name} is a group. See its members: penstock status {name}{flags}").into());
        }
        Ok(target)
    }

    fn open_with_groups(&self) -> Result<Target, Box<dyn Error>> {
        let parts = match &self.name {
            Some(name) => Some((self.object.as_str(), name.as_str())),
            None => self.object.split_once('/'),
        };
        let named = parts
            .filter(|(_, name)| is_name(name))
            .and_then(|(kind, name)| Some((Release::named(kind)?, name)));
        let (release, name) = named.ok_or_else(|| {
            format!(
                "{:?} names no release: write canary/NAME, rollout/NAME or eds/NAME",
                self.object
            )
        })?;
        let console = self.cluster.open()?;
        let key = Key::new(release.kind, &console.namespace, name);
        let ClusterFlags { namespace, context, kubeconfig } = &self.cluster;
        let kubeconfig = kubeconfig.as_ref().map(|path| path.display().to_string());
        let flags = [("-n", namespace), ("--context", context), ("--kubeconfig", &kubeconfig)];
        let flags = flags
            .iter()
            .filter_map(|(flag, value)| Some(format!(" {flag} {}", value.as_ref()?)))
            .collect();
        Ok(Target { release, found: console.get(&key)?, key, console, flags })
    }
}

impl Target {
    /// As in `canary/shop`.
    fn name(&self) -> String {
        format!("{}/{}", self.release.name, self.key.name)
    }

    fn look(&self, follower: &mut Follower<'_>) -> Result<(Object, Overview), Failure> {
        let found = follower.look(|cluster| {
            let owner = cluster.get(&self.key)?.filter(|owner| owner.uid() == self.found.uid());
            owner.map(|owner| Ok(((self.release.overview)(&owner, cluster)?, owner))).transpose()
        })?;
        if follower.forbidden.contains(self.key.kind) {
            let plural = self.key.kind.plural;
            return Err(Failure::Refused(format!(
                "you need the rights to list and watch {plural}"
            )));
        }
        found.map(|(view, owner)| (owner, view)).ok_or_else(|| Failure::NotFound(self.key.clone()))
    }
}
