#[cfg(test)]
mod tests;

use std::time::Duration;

use super::http::{Http, Limits};
use crate::model::{Measurement, MetricQuery};

pub async fn measure(http: &Http, query: &MetricQuery) -> Measurement {
    let provider = query.provider;
    let limits = Limits {
        timeout: Duration::from_secs(5),
        retries: provider.retries(),
        body_bytes: 1 << 20,
    };
    let url = provider.url(query);
    let get = |client: &reqwest::Client| client.get(url.clone());
    match http.exchange(&query.server, limits, get, |reply| provider.retry(reply)).await {
        Ok(reply) if reply.truncated && reply.is_success() => {
            Measurement::BadQuery("its result is over 1 MiB, so aggregate it".to_owned())
        }
        Ok(reply) => provider.read(query, &reply),
        Err(cause) => Measurement::Unavailable(cause),
    }
}
