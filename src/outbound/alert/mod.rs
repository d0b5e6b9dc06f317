#[cfg(test)]
mod tests;

use std::time::Duration;

use super::clients::Redirects;
use super::http::{Http, Limits};
use crate::http::{AlertPost, Reply, Retry};

/// Slack and Discord send the whole message back.
const LIMITS: Limits = Limits {
    timeout: Duration::from_secs(5),
    retries: 4,
    body_bytes: 1 << 16,
    redirects: Redirects::SameRequest,
};

pub async fn post(http: &Http, AlertPost { alert, to }: &AlertPost) -> Result<(), String> {
    let service = to.service;
    let (url, payload) = (service.url(&to.address), service.payload(alert, to).to_string());
    let post = |client: &reqwest::Client| {
        // Slack's Web API warns of a missing charset.
        let request = client.post(url.clone());
        request.header("content-type", "application/json; charset=utf-8").body(payload.clone())
    };
    let retry =
        |reply: &Reply| if service.accepted(reply) { Retry::No } else { service.retry(reply) };
    let reply = http.exchange(&to.address, LIMITS, post, retry).await?;
    if service.accepted(&reply) { Ok(()) } else { Err(reply.summary()) }
}
