#[cfg(test)]
mod tests;

use super::clients::Redirects;
use super::http::{Http, Limits};
use super::metric::{LARGEST_RESULT, TOO_LARGE};
use crate::base::Budget;
use crate::http::{Format, Method, Reading, ReadingRequest, Retry};
use crate::providers;

/// One attempt, since a run counts its errors and tries again by itself.
pub async fn take<T: Send + 'static>(
    http: &Http,
    request: &ReadingRequest,
    judge: impl FnOnce(Reading, &Budget) -> T + Send + 'static,
) -> Result<T, String> {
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
    let reply = reply.map_err(|cause| format!("{} is unavailable: {cause}", request.server))?;
    if reply.truncated && reply.is_success() {
        return Err(TOO_LARGE.to_owned());
    }
    let (format, budget) = (request.format.clone(), Budget::default());
    let read = move |reply: &_| Ok(judge(providers::reading(&format, reply, &budget)?, &budget));
    http.read(reply, read).await?
}
