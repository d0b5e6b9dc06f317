//! One HTTP exchange, bounded in time and size, and the rules for trying it again.

use std::error::Error;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder};

use super::clients::{Clients, Redirects};
use super::guard::Guard;
use crate::model::egress::{Denied, Egress};
use crate::model::time::{backoff, format_duration};
use crate::model::{Endpoint, Reply, Retry};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A server's `Retry-After` must not hold a release for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// Whatever timeout a manifest gives. A webhook may run a whole test suite before it answers.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(3600);

pub struct Http {
    clients: Clients,
    guard: Guard,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// For each attempt, the body included.
    pub timeout: Duration,
    pub retries: u32,
    /// The rest of a longer body is not read.
    pub body_bytes: usize,
    pub redirects: Redirects,
}

impl Http {
    #[cfg(test)]
    pub fn new() -> Result<Self, reqwest::Error> {
        Self::guarded(Egress::default())
    }

    pub fn guarded(egress: Egress) -> Result<Self, reqwest::Error> {
        let guard = Guard::new(egress);
        Ok(Self { clients: Clients::new(guard.clone())?, guard })
    }

    /// The last reply, or why there was none. The error never holds the URL's path or query.
    pub async fn exchange<'a>(
        &self,
        endpoint: &'a Endpoint,
        limits: Limits,
        request: impl Fn(&Client) -> RequestBuilder,
        retry: impl Fn(&Reply<'_>) -> Retry,
    ) -> Result<Reply<'a>, String> {
        for hop in [endpoint].into_iter().chain(endpoint.proxy()) {
            self.guard.check(hop.url()).map_err(|denied| denied.to_string())?;
        }
        let limits = Limits { timeout: limits.timeout.min(LONGEST_ATTEMPT), ..limits };
        let describe = |error| endpoint.redact(&describe(error, limits.timeout));
        let client = self.clients.get(endpoint, limits.redirects).map_err(describe)?;
        let headers = headers(endpoint).ok_or("a header cannot be sent")?;
        let mut failures = 0;
        loop {
            let result = attempt(request(&client).headers(headers.clone()), endpoint, limits).await;
            let retry = match &result {
                _ if failures >= limits.retries => Retry::No,
                Ok(reply) => retry(reply),
                Err(error) if is_permanent(error) || error.is_redirect() => Retry::No,
                Err(_) => Retry::WithBackoff,
            };
            let pause = match retry {
                Retry::No => return result.map_err(describe),
                Retry::WithBackoff => backoff(FIRST_RETRY, LONGEST_RETRY, failures),
                Retry::After(pause) => pause.min(LONGEST_RETRY_AFTER),
            };
            tokio::time::sleep(pause).await;
            failures += 1;
        }
    }
}

fn headers(endpoint: &Endpoint) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in endpoint.headers() {
        let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
        value.set_sensitive(true);
        headers.try_append(HeaderName::try_from(name).ok()?, value).ok()?;
    }
    Some(headers)
}

async fn attempt(
    request: RequestBuilder,
    from: &Endpoint,
    limits: Limits,
) -> Result<Reply<'_>, reqwest::Error> {
    let mut response = request.timeout(limits.timeout).send().await?;
    let status = response.status().as_u16();
    let headers = response.headers().iter();
    let headers = headers
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
        .collect();
    let mut body = Vec::new();
    while body.len() <= limits.body_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let truncated = body.len() > limits.body_bytes;
    body.truncate(limits.body_bytes);
    Ok(Reply { from, status, headers, body, truncated })
}

/// The error and all that caused it. An `io::Error` hides the error that it wraps from `source`.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

fn is_permanent(error: &reqwest::Error) -> bool {
    causes(error).any(|cause| {
        cause.is::<Denied>()
            || matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
    })
}

fn describe(error: reqwest::Error, timeout: Duration) -> String {
    if error.is_timeout() {
        return format!("no reply within {}", format_duration(timeout));
    }
    causes(&error.without_url()).last().map(ToString::to_string).unwrap_or_default()
}
