//! Lists one workload's pods, to say why they are not ready. Nothing of them is kept.

use std::time::Duration;

use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::timeout;

use super::raw::Raw;
use crate::object::kind::{EVENT, POD};
use crate::object::pod_problem::{Findings, Inspection, PodProblem};
use crate::object::{Kind, Object};

const DEADLINE: Duration = Duration::from_secs(15);
const PAGE: u32 = 100;

pub async fn inspect(
    client: &Client,
    inspection: &Inspection,
) -> Result<Option<PodProblem>, String> {
    let found = timeout(DEADLINE, find(client, inspection)).await;
    found.map_err(|elapsed| elapsed.to_string())?.map_err(|error| error.to_string())
}

async fn find(client: &Client, inspection: &Inspection) -> kube::Result<Option<PodProblem>> {
    let api =
        |kind: &Kind| Api::<Raw>::namespaced_with(client.clone(), &inspection.namespace, kind);
    let labels: Vec<String> =
        inspection.selector.iter().map(|(key, it)| format!("{key}={it}")).collect();
    let mut params = ListParams::default().labels(&labels.join(",")).limit(PAGE);
    let mut findings = Findings::new(inspection);
    loop {
        let page = api(&POD).list(&params).await?;
        page.items.iter().for_each(|pod| findings.note(&Object::parse(&pod.json)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() || findings.are_enough() {
            break;
        }
    }
    let problem = findings.problem();
    let Some(uid) = inspection.reports_by_events.as_ref().filter(|_| problem.is_none()) else {
        return Ok(problem);
    };
    let fields = format!("involvedObject.uid={uid},reason=FailedCreate");
    let events = api(&EVENT).list(&ListParams::default().fields(&fields).limit(PAGE)).await?;
    let events = events.items.iter().map(|event| Object::parse(&event.json));
    let latest = events.max_by(|a, b| a.text("/lastTimestamp").cmp(b.text("/lastTimestamp")));
    Ok(latest.map(|event| PodProblem::of_creation(event.text("/message"))))
}
