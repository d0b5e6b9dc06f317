//! The objects of one run, and what is done to them.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::Patch;
use serde_json::{Value, json};

use super::workloads::{Workload, object, template};
use crate::{
    api::{Api, Kind},
    kit::{Namespace, kinds},
    nodes,
};

const MANAGER: &str = "bench";
const PER_NAMESPACE: usize = 50;
/// The last objects have a namespace each, so that all requests about one can be counted.
const LONERS: usize = 2;
/// Each has a part of every namespace.
pub const SHARDS: usize = 4;
const AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(3600);
const LAB_NODES: usize = 3;

pub struct Population {
    api: Api,
    pub workload: Workload,
    /// An ExtendedDaemonSet is one object, however many nodes it has.
    pub count: usize,
}

pub fn name(index: usize) -> String {
    format!("app-{index:05}")
}

pub async fn for_each(
    indices: Range<usize>,
    work: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    stream::iter(indices).map(|index| work(index)).buffer_unordered(AT_ONCE).try_collect().await
}

impl Population {
    pub async fn create(api: Api, workload: Workload, size: usize) -> Result<Self> {
        eprintln!("Creating the workload");
        let (count, nodes) =
            if workload == Workload::Daemonset { (1, size) } else { (size, size / 100) };
        let population = Self { api, workload, count };
        let node = async |number| {
            population.api.apply(MANAGER, &nodes::node(&format!("bench-{number}"))).await.map(drop)
        };
        for_each(LAB_NODES..nodes, node).await?;
        let mut namespaces: Vec<Api> = (0..count).map(|index| population.home(index)).collect();
        namespaces.dedup_by(|a, b| a.namespace() == b.namespace());
        for_each(0..namespaces.len(), async |at| Namespace::create(&namespaces[at]).await).await?;
        for (api, shared) in namespaces.iter().filter_map(|api| Some((api, workload.shared()?))) {
            api.apply(MANAGER, &shared).await?;
        }
        for_each(0..count, async |index| {
            for object in workload.objects(&name(index), index % SHARDS) {
                population.home(index).apply(MANAGER, &object).await?;
            }
            Ok(())
        })
        .await?;
        Ok(population)
    }

    pub fn home(&self, index: usize) -> Api {
        let is_loner = index + LONERS >= self.count;
        self.api.within(&if is_loner {
            name(index)
        } else {
            format!("team-{}", index / PER_NAMESPACE)
        })
    }

    pub fn loner(&self, turn: usize) -> usize {
        self.count - 1 - turn % LONERS
    }

    pub async fn patch(
        &self,
        kind: Kind<'_>,
        index: usize,
        suffix: &str,
        patch: Value,
    ) -> Result<()> {
        self.home(index).patch(kind, &(name(index) + suffix), &Patch::Merge(patch)).await.map(drop)
    }

    pub async fn edit(&self, index: usize, spec: Value) -> Result<()> {
        self.patch(self.workload.kind(), index, "", json!({"spec": spec})).await
    }

    pub async fn deploy(&self, index: usize, tag: &str) -> Result<()> {
        let patch = json!({"spec": {"template": template(&name(index), tag)}});
        self.patch(self.workload.carrier(), index, "", patch).await
    }

    /// Waits until each is at rest, with another revision than `before` has for it.
    pub async fn until_at_rest(
        &self,
        indices: Range<usize>,
        before: &BTreeMap<usize, String>,
    ) -> Result<BTreeMap<usize, String>> {
        let (started, mut revisions) = (Instant::now(), BTreeMap::new());
        // One by one, since a list of them all would take a core from what is being measured.
        for index in indices {
            loop {
                let object = self.home(index).get(self.workload.kind(), &name(index)).await?;
                let revision = self.workload.resting_revision(&object);
                if let Some(revision) =
                    revision.filter(|it| before.get(&index).is_none_or(|old| old != it))
                {
                    revisions.insert(index, revision.to_owned());
                    break;
                }
                ensure!(
                    started.elapsed() < PATIENCE,
                    "{} does not come to rest: {}",
                    name(index),
                    object["status"]
                );
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(revisions)
    }

    /// Pods, Secrets and ReplicaSets in turn. No scheduler takes the pods.
    pub async fn add_unrelated(&self, count: usize) -> Result<()> {
        for_each(0..count, async |number| {
            let name = format!("other-{number}");
            let mut pod = template(&name, "v1");
            pod["spec"]["schedulerName"] = json!("none");
            let set = json!({"spec": {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": pod}});
            let object = match number % 3 {
                0 => object(kinds::POD, &name, pod),
                1 => object(kinds::SECRET, &name, json!({"stringData": {"key": name.repeat(100)}})),
                _ => object(kinds::REPLICA_SET, &name, set),
            };
            self.home(number % self.count).apply(MANAGER, &object).await.map(drop)
        })
        .await
    }
}
