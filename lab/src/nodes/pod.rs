//! One simulated pod, from scheduling to deletion.

use std::{future::pending, net::Ipv4Addr, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::json;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use super::{
    container::{Container, State},
    metrics::Metrics,
    server::Server,
    status::Reporter,
};

/// Dropping it stops the pod at once, as a forced deletion does.
pub struct RunningPod {
    /// Set once the pod is being deleted.
    grace: watch::Sender<Option<Duration>>,
    gates_open: watch::Sender<bool>,
    _task: JoinSet<()>,
}

impl RunningPod {
    pub fn start(client: Client, pod: &Pod, address: Ipv4Addr, metrics: Metrics) -> Self {
        let namespace = pod.namespace().unwrap_or_default();
        let in_job = pod.owner_references().iter().any(|owner| owner.kind == "Job");
        let specs = pod.spec.iter().flat_map(|it| &it.containers);
        let containers: Vec<_> = specs.map(|spec| Container::new(spec, in_job)).collect();
        let (gates_open, gates) = watch::channel(are_gates_open(pod));
        let life = Life {
            api: Api::namespaced(client, &namespace),
            name: pod.name_any(),
            uid: pod.uid(),
            server: Server::new(
                pod.name_any(),
                address,
                metrics.register(namespace, pod.name_any()),
            ),
            reporter: Reporter::new(address),
            gates,
            states: Vec::new(),
            listening: containers.iter().map(|_| None).collect(),
            containers,
        };
        let (grace, deletion) = watch::channel(None);
        let mut task = JoinSet::new();
        task.spawn(life.live(deletion));
        Self { grace, gates_open, _task: task }
    }

    pub fn update(&self, pod: &Pod) {
        let seconds = pod.metadata.deletion_grace_period_seconds;
        self.grace.send_replace(seconds.map(|it| Duration::from_secs(it.unsigned_abs())));
        let open = are_gates_open(pod);
        self.gates_open.send_if_modified(|was| std::mem::replace(was, open) != open);
    }
}

fn are_gates_open(pod: &Pod) -> bool {
    let conditions = || pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    let mut gates = pod.spec.iter().flat_map(|it| it.readiness_gates.iter().flatten());
    gates.all(|gate| conditions().any(|it| it.type_ == gate.condition_type && it.status == "True"))
}

struct Life {
    api: Api<Pod>,
    name: String,
    uid: Option<String>,
    server: Server,
    reporter: Reporter,
    /// Whether all readiness gates are open.
    gates: watch::Receiver<bool>,
    containers: Vec<Container>,
    /// By container, as is `listening`.
    states: Vec<State>,
    listening: Vec<Option<JoinSet<()>>>,
}

impl Life {
    async fn live(mut self, mut deletion: watch::Receiver<Option<Duration>>) {
        let grace = tokio::select! {
            () = self.run() => None,
            grace = deletion.wait_for(Option::is_some) => grace.ok().and_then(|it| *it),
        };
        self.terminate(grace.unwrap_or_default()).await;
    }

    /// Follows the containers' states, for ever.
    async fn run(&mut self) {
        let born = Instant::now();
        loop {
            let age = born.elapsed();
            let (states, changes): (Vec<_>, Vec<_>) =
                self.containers.iter().map(|it| it.state(age)).unzip();
            self.states = states;
            for (index, container) in self.containers.iter().enumerate() {
                if self.states[index].is_serving() {
                    self.listening[index].get_or_insert_with(|| self.server.listen(container));
                }
            }
            self.report(false).await;
            let next = changes.into_iter().flatten().min();
            tokio::select! {
                () = sleep_until(born + next.unwrap_or_default()), if next.is_some() => {}
                Ok(()) = self.gates.changed() => {}
                else => pending().await,
            }
        }
    }

    async fn terminate(mut self, grace: Duration) {
        let stops: Vec<_> = (self.containers.iter().zip(self.listening.drain(..)))
            .filter_map(|(container, listening)| Some((container.pre_stop.min(grace), listening?)))
            .map(|(pre_stop, mut listening)| async move {
                sleep(pre_stop).await;
                listening.shutdown().await;
            })
            .collect();
        tokio::join!(join_all(stops), self.report(true));

        let params = DeleteParams::default()
            .grace_period(0)
            .preconditions(Preconditions { uid: self.uid.clone(), resource_version: None });
        while should_retry(&self.name, self.api.delete(&self.name, &params).await.err()).await {}
    }

    async fn report(&mut self, terminating: bool) {
        let gates_open = *self.gates.borrow_and_update();
        let status = self.reporter.status(&self.containers, &self.states, gates_open, terminating);
        // The UID keeps a late report off a StatefulSet's next pod of the same name.
        let patch = Patch::Strategic(json!({ "metadata": { "uid": self.uid }, "status": status }));
        let params = PatchParams::default();
        while should_retry(
            &self.name,
            self.api.patch_status(&self.name, &params, &patch).await.err(),
        )
        .await
        {}
    }
}

/// Pauses before saying yes.
async fn should_retry(pod: &str, error: Option<kube::Error>) -> bool {
    match error {
        None => false,
        // The pod is gone, or another has its name.
        Some(kube::Error::Api(status))
            if matches!(status.code, 404 | 409) || status.message.contains("metadata.uid") =>
        {
            false
        }
        Some(error) => {
            eprintln!("simulated nodes: cannot write pod {pod}, trying again: {error}");
            sleep(Duration::from_secs(1)).await;
            true
        }
    }
}
