//! The only simulated part: one stand-in for the kubelets of all nodes.

mod command;
mod container;
mod image;
mod metrics;
mod pod;
mod server;
mod status;

use std::{
    collections::{HashMap, HashSet},
    net::Ipv4Addr,
    pin::pin,
};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::addresses::{NODE, POD_METRICS, POD_PREFIX};
use metrics::Metrics;
use pod::RunningPod;
pub use server::{IMAGE_HEADER, POD_HEADER};

/// The manifest of a ready node. Pods run on any Node object, so a test can apply more.
pub fn node(name: &str) -> Value {
    let room =
        json!({ "cpu": "1000", "memory": "4Ti", "ephemeral-storage": "4Ti", "pods": "1000" });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" },
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{ "type": "InternalIP", "address": NODE }],
            "conditions": [{ "type": "Ready", "status": "True", "reason": "Simulated" }],
        },
    })
}

/// Runs every scheduled pod, in the background.
pub(crate) async fn start(client: Client) -> Result<()> {
    let listener =
        TcpListener::bind(POD_METRICS).await.context("cannot listen for scrapes of the pods")?;
    let metrics = Metrics::default();
    tokio::spawn(metrics.clone().serve(listener));
    tokio::spawn(run_pods(client, metrics));
    Ok(())
}

async fn run_pods(client: Client, metrics: Metrics) {
    let scheduled = watcher::Config::default().fields("spec.nodeName!=");
    let mut events =
        pin!(watcher::watcher(Api::<Pod>::all(client.clone()), scheduled).default_backoff());
    let mut running = HashMap::new();
    let mut listed = HashSet::new();
    let mut started = 0;

    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(pod) | Event::InitApply(pod)) => {
                listed.insert(pod.uid());
                let simulated = running.entry(pod.uid()).or_insert_with(|| {
                    started += 1;
                    RunningPod::start(client.clone(), &pod, address(started), metrics.clone())
                });
                simulated.update(&pod);
            }
            Ok(Event::Delete(pod)) => {
                listed.remove(&pod.uid());
                running.remove(&pod.uid());
            }
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitDone) => running.retain(|uid, _| listed.contains(uid)),
            Err(error) => eprintln!("simulated nodes: cannot watch pods, trying again: {error}"),
        }
    }
}

/// Goes through the whole range before reusing an address, so a stale route hits nothing.
fn address(serial: u32) -> Ipv4Addr {
    let without_network_node_and_broadcast = (1 << (32 - POD_PREFIX)) - 3;
    Ipv4Addr::from_bits(NODE.to_bits() + 1 + serial % without_network_node_and_broadcast)
}
