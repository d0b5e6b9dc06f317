#[cfg(test)]
mod tests;

use std::time::Duration;

use super::clients::Redirects;
use super::http::{Http, Limits};
use crate::http::{Measurement, MetricQuery};

pub const LARGEST_RESULT: usize = 1 << 20;
pub const TOO_LARGE: &str = "its result is over 1 MiB, so aggregate it";

pub async fn measure(http: &Http, query: &MetricQuery) -> Measurement {
    let provider = query.provider;
    let limits = Limits {
        timeout: Duration::from_secs(5),
        retries: provider.retries(),
        body_bytes: LARGEST_RESULT,
        redirects: Redirects::Any,
    };
    let url = provider.url(query);
    let get = |client: &reqwest::Client| client.get(url.clone());
    match http.exchange(&query.server, limits, get, |reply| provider.retry(reply)).await {
        Ok(reply) if reply.truncated && reply.is_success() => {
            Measurement::BadQuery(TOO_LARGE.to_owned())
        }
        Ok(reply) => {
            let query = query.clone();
            let read = http.read(reply, move |reply| provider.read(&query, reply)).await;
            read.unwrap_or_else(Measurement::Unavailable)
        }
        Err(cause) => Measurement::Unavailable(cause),
    }
}
