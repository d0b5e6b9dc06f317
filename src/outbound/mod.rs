//! Outbound HTTP and mail. A probe never fails: whatever goes wrong is its answer.

mod api_server;
mod clients;
mod dialogue;
mod guard;
mod http;
mod metric;
mod post;
mod reading;
mod shares;
mod sign_in;
#[cfg(test)]
mod test_server;
mod webhook;

use self::clients::Redirects;
pub use self::http::MARK;
use self::http::{Http, Patience};
use self::post::Paces;
use self::sign_in::SignIns;
use crate::analysis::runs::conditions;
use crate::base::Budget;
use crate::engine::{Answer, Probe};
use crate::http::egress::Egress;

pub struct Prober {
    http: Http,
    sign_ins: SignIns,
    paces: Paces,
    api_server: Option<kube::Client>,
}

impl Prober {
    pub fn new(egress: Egress, api_server: Option<kube::Client>) -> Result<Self, reqwest::Error> {
        let sign_ins = SignIns::new(|name| std::env::var(name).ok());
        Ok(Self { http: Http::guarded(egress)?, sign_ins, paces: Paces::default(), api_server })
    }

    /// One that reaches only loopback, and has no identity.
    #[cfg(test)]
    fn for_tests() -> Self {
        let (http, sign_ins) = (Http::new().unwrap(), SignIns::new(|_| None));
        Self { http, sign_ins, paces: Paces::default(), api_server: None }
    }

    /// For an object in `namespace`.
    pub async fn perform(&self, namespace: &str, probe: &Probe) -> Answer {
        shares::NAMESPACE.scope(namespace.to_owned(), self.answer(probe)).await
    }

    /// Each is boxed, so that no probe takes the memory of the largest kind.
    async fn answer(&self, probe: &Probe) -> Answer {
        match probe {
            Probe::Webhook(call) => {
                Answer::Delivery(Box::pin(webhook::call(&self.http, call)).await)
            }
            Probe::Metric(query) => Answer::Metric(Box::pin(self.measure(query)).await),
            Probe::Reading(request) => {
                Answer::Reading(Box::pin(self.take(request, |it, _| it)).await)
            }
            Probe::Judged(request, by) => {
                let by = by.clone();
                let judge = move |reading, budget: &Budget| conditions::judge(&by, reading, budget);
                Answer::Judged(Box::pin(self.take(request, judge)).await)
            }
            Probe::Post(post) => Answer::Posted(Box::pin(self.post(post)).await),
            Probe::Route(exchange) => {
                let patience = Patience::once(Redirects::SameRequest);
                let found = Box::pin(self.converse((**exchange).clone(), patience)).await;
                Answer::Route(found.map_err(|broken| broken.to_string()).flatten())
            }
            Probe::Pods(_) => Answer::Pods(Err("there is no cluster to ask".to_owned())),
            Probe::Restarts(_) => Answer::Restarts(Err("there is no cluster to ask".to_owned())),
        }
    }
}
