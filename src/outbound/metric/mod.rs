#[cfg(test)]
mod tests;

use super::clients::Redirects;
use super::http::{Http, TOO_LARGE};
use crate::http::{Measurement, MetricQuery};

pub async fn measure(http: &Http, query: &MetricQuery) -> Measurement {
    let provider = query.provider;
    let request = provider.request(query);
    match http.query(&request, Redirects::Any, provider.retries(), |it| provider.retry(it)).await {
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
