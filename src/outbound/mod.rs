//! Outbound HTTP. A probe never fails: whatever goes wrong is its answer.

mod alert;
mod clients;
mod guard;
mod http;
mod metric;
mod reading;
mod shares;
#[cfg(test)]
mod test_server;
mod webhook;

use self::http::Http;
pub use self::http::MARK;
use crate::analysis::runs::conditions;
use crate::base::Budget;
use crate::engine::{Answer, Probe};
use crate::http::egress::Egress;

pub struct Prober {
    http: Http,
}

impl Prober {
    pub fn new(egress: Egress) -> Result<Self, reqwest::Error> {
        Ok(Self { http: Http::guarded(egress)? })
    }

    /// For an object in `namespace`.
    pub async fn perform(&self, namespace: &str, probe: &Probe) -> Answer {
        shares::NAMESPACE.scope(namespace.to_owned(), self.answer(probe)).await
    }

    async fn answer(&self, probe: &Probe) -> Answer {
        match probe {
            Probe::Webhook(call) => Answer::Delivery(webhook::call(&self.http, call).await),
            Probe::Metric(query) => Answer::Metric(metric::measure(&self.http, query).await),
            Probe::Reading(request) => {
                Answer::Reading(reading::take(&self.http, request, |it, _| it).await)
            }
            Probe::Judged(request, by) => {
                let by = by.clone();
                let judge = move |reading, budget: &Budget| conditions::judge(&by, reading, budget);
                Answer::Judged(reading::take(&self.http, request, judge).await)
            }
            Probe::Alert(post) => Answer::Delivery(alert::post(&self.http, post).await),
            Probe::Pods(_) => Answer::Pods(Err("there is no cluster to ask".to_owned())),
        }
    }
}
