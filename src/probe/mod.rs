//! Outbound HTTP. A probe never fails: whatever goes wrong is its answer.

mod alert;
mod clients;
mod guard;
mod http;
mod metric;
mod reading;
#[cfg(test)]
mod test_server;
mod webhook;

use self::http::Http;
use crate::model::egress::Egress;
use crate::model::{Answer, Probe};

pub struct Prober {
    http: Http,
}

impl Prober {
    pub fn new(egress: Egress) -> Result<Self, reqwest::Error> {
        Ok(Self { http: Http::guarded(egress)? })
    }

    pub async fn perform(&self, probe: &Probe) -> Answer {
        match probe {
            Probe::Webhook(call) => Answer::Delivery(webhook::call(&self.http, call).await),
            Probe::Metric(query) => Answer::Metric(metric::measure(&self.http, query).await),
            Probe::Reading(request) => Answer::Reading(reading::take(&self.http, request).await),
            Probe::Alert(post) => Answer::Delivery(alert::post(&self.http, post).await),
            Probe::Pods(_) => Answer::Pods(Err("there is no cluster to ask".to_owned())),
        }
    }
}
