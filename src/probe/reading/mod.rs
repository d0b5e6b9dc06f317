#[cfg(test)]
mod tests;

use super::clients::Redirects;
use super::http::{Http, Limits};
use super::metric::{LARGEST_RESULT, TOO_LARGE};
use crate::analysis::providers;
use crate::model::{Format, Method, Reading, ReadingRequest, Retry};

/// One attempt, since a run counts its errors and tries again by itself.
pub async fn take(http: &Http, request: &ReadingRequest) -> Result<Reading, String> {
    let redirects = match (&request.format, request.method) {
        (Format::Web { .. }, Method::Get) => Redirects::SamePage,
        (Format::Web { .. }, _) => Redirects::SameRequest,
        _ => Redirects::Any,
    };
    let limits =
        Limits { timeout: request.timeout, retries: 0, body_bytes: LARGEST_RESULT, redirects };
    let build = |client: &reqwest::Client| {
        let url = request.url.clone();
        let body = request.body.clone().unwrap_or_default();
        match request.method {
            Method::Get => client.get(url),
            Method::Post => client.post(url).body(body),
            Method::Put => client.put(url).body(body),
        }
    };
    let reply = http.exchange(&request.server, limits, build, |_| Retry::No).await;
    match reply.map_err(|cause| format!("{} is unavailable: {cause}", request.server))? {
        reply if reply.truncated && reply.is_success() => Err(TOO_LARGE.to_owned()),
        reply => providers::reading(&request.format, &reply),
    }
}
