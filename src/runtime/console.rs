//! The cluster as the command line uses it: with a person's rights, and with no async in sight.

use std::collections::BTreeSet;
use std::time::Instant;

use futures::{StreamExt, stream};
use kube::api::{ListParams, Patch};
use kube::config::ExecInteractiveMode;
use kube::{Api, Client, Config};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::account::{Account, Failure, PATIENCE, answer, patching};
use super::mirror::{Mirror, Reader};
use super::raw::Raw;
use super::tail::{Sighting, tail};
use super::{Connection, Error};
use crate::object::{Cluster, Key, Kind, Lenient, Object, Unreadable};

/// How often an edit is made again on a newer object.
const RETRIES: u32 = 10;

pub struct Console {
    /// The namespace that was asked for, or else that of the kubeconfig's context.
    pub namespace: String,
    client: Client,
    runtime: Runtime,
}

/// A view that follows the cluster.
pub struct Follower<'a> {
    console: &'a Console,
    reader: Reader,
    /// The kinds that were taken for empty because they may not be read.
    pub forbidden: BTreeSet<&'static Kind>,
}

impl Console {
    pub fn open(connection: Connection, namespace: Option<String>) -> Result<Self, Error> {
        Self::open_with(connection, namespace, |_| ())
    }

    /// The kubeconfig's credential plugin gets no terminal to print on or to ask at.
    pub fn open_silently(connection: Connection, namespace: Option<String>) -> Result<Self, Error> {
        Self::open_with(connection, namespace, |config| {
            if let Some(plugin) = &mut config.auth_info.exec {
                plugin.interactive_mode = Some(ExecInteractiveMode::Never);
            }
        })
    }

    fn open_with(
        connection: Connection,
        namespace: Option<String>,
        adjust: fn(&mut Config),
    ) -> Result<Self, Error> {
        let runtime = Runtime::new().map_err(Error::StartRuntime)?;
        let client = runtime.block_on(connection.client_with(adjust))?;
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().to_owned());
        Ok(Self { namespace, client, runtime })
    }

    /// None stands for a 404.
    fn ask<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, Failure> {
        self.runtime.block_on(answer(PATIENCE, request))
    }

    /// None if the cluster does not tell, as before Kubernetes 1.28.
    pub fn user(&self) -> Option<String> {
        self.runtime.block_on(Account::own(&self.client).name()).ok()
    }

    fn api(&self, kind: &'static Kind) -> Api<Raw> {
        Api::namespaced_with(self.client.clone(), &self.namespace, kind)
    }

    fn api_across(&self, kind: &'static Kind, everywhere: bool) -> Api<Raw> {
        if everywhere { Api::all_with(self.client.clone(), kind) } else { self.api(kind) }
    }

    pub fn get(&self, key: &Key) -> Result<Object, Failure> {
        let found = self.ask(self.api(key.kind).get(&key.name))?;
        found.map(|raw| Object::parse(&raw.json)).ok_or_else(|| Failure::NotFound(key.clone()))
    }

    /// Nothing for a kind that the cluster does not serve.
    pub fn list(&self, kind: &'static Kind, everywhere: bool) -> Result<Vec<Object>, Failure> {
        self.list_labelled(kind, everywhere, "")
    }

    pub fn list_labelled(
        &self,
        kind: &'static Kind,
        everywhere: bool,
        selector: &str,
    ) -> Result<Vec<Object>, Failure> {
        let api = self.api_across(kind, everywhere);
        let (mut params, mut objects) =
            (ListParams::default().labels(selector).limit(500), Vec::new());
        while let Some(page) = self.ask(api.list(&params))? {
            objects.extend(page.items.iter().map(|raw| Object::parse(&raw.json)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
        Ok(objects)
    }

    /// Asks for nothing but metadata.
    pub fn names(&self, kind: &'static Kind) -> Result<Vec<String>, Failure> {
        let api = self.api_across(kind, !kind.namespaced);
        let found = self.ask(api.list_metadata(&ListParams::default()))?;
        Ok(found.into_iter().flat_map(|it| it.items).filter_map(|it| it.metadata.name).collect())
    }

    /// One watch for each kind. It ends when none is left.
    pub fn watch(
        &self,
        kinds: &[&'static Kind],
        everywhere: bool,
        selector: &str,
    ) -> impl Iterator<Item = (&'static Kind, Sighting)> {
        let mut all = stream::select_all(kinds.iter().map(|&kind| {
            tail(self.api_across(kind, everywhere), selector).map(move |it| (kind, it))
        }));
        std::iter::from_fn(move || self.runtime.block_on(all.next()))
    }

    /// Sends the merge patch that `plan` makes of the object, if it makes one, on condition that
    /// the object is still the same. If it is not, `plan` is asked again.
    pub fn edit<T, E: From<Failure>>(
        &self,
        key: &Key,
        plan: impl Fn(&Object) -> Result<(Option<Value>, T), E>,
    ) -> Result<T, E> {
        let mut retries = 0;
        loop {
            let found = self.get(key)?;
            let (patch, result) = plan(&found)?;
            let Some(mut patch) = patch else { return Ok(result) };
            patch["metadata"]["resourceVersion"] = json!(found.resource_version());
            match self.patch(key, &patch) {
                Err(Failure::Conflict(_)) if retries < RETRIES => retries += 1,
                sent => return Ok(sent.map(|()| result)?),
            }
        }
    }

    pub fn patch(&self, key: &Key, patch: &Value) -> Result<(), Failure> {
        self.runtime.block_on(Account::own(&self.client).patch(key, patch))
    }

    pub fn create(&self, kind: &'static Kind, object: &Object) -> Result<Object, Failure> {
        self.runtime.block_on(Account::own(&self.client).create(kind, object))
    }

    /// Says whether it was there.
    pub fn delete(&self, key: &Key) -> Result<bool, Failure> {
        self.runtime.block_on(Account::own(&self.client).delete(key))
    }

    pub fn patch_status(&self, key: &Key, patch: &Value) -> Result<(), Failure> {
        let api = Api::<Raw>::namespaced_with(self.client.clone(), &key.namespace, key.kind);
        let patched = self.ask(api.patch_status(&key.name, &patching(), &Patch::Merge(patch)))?;
        patched.map(drop).ok_or_else(|| Failure::NotFound(key.clone()))
    }

    pub fn follow(&self, everywhere: bool) -> Result<Follower<'_>, Error> {
        let _context = self.runtime.enter();
        let mirror = Mirror::start(&self.client, (!everywhere).then(|| self.namespace.clone()))?;
        Ok(Follower { console: self, reader: mirror.reader(), forbidden: BTreeSet::new() })
    }
}

impl Follower<'_> {
    /// Waits until all that `look` reads has been loaded.
    pub fn look<T>(
        &mut self,
        look: impl Fn(&dyn Cluster) -> Result<T, Unreadable>,
    ) -> Result<T, Failure> {
        let end = Instant::now() + PATIENCE;
        loop {
            let found =
                self.reader.read(|cluster| look(&Lenient::new(cluster, &mut self.forbidden)));
            match found {
                Ok(found) => return Ok(found),
                Err(_) if Instant::now() < end => self.wait(end),
                Err(_) => {
                    return Err(Failure::Unreachable(
                        "its objects did not load in time".to_owned(),
                    ));
                }
            }
        }
    }

    /// Returns when something that was last looked at changes, or else at `end`.
    pub fn wait(&self, end: Instant) {
        self.console.runtime.block_on(self.reader.wait(end.into()));
    }
}
