//! One HTTP exchange, bounded in time and size, and the rules for trying it again.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, StatusCode, header};

use crate::model::time::{backoff, format_duration};
use crate::model::{Endpoint, text};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A server's `Retry-After` must not hold a release for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

pub struct Http {
    verifying: Client,
    trusting: Client,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// For each attempt, the body included.
    pub timeout: Duration,
    pub retries: u32,
    /// The rest of a longer body is not read.
    pub body_bytes: usize,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    pub truncated: bool,
    retry_after: Option<Duration>,
}

impl Reply {
    /// The status and the start of the body, for a message.
    pub fn summary(&self) -> String {
        match text::excerpt(&String::from_utf8_lossy(&self.body), 200) {
            body if body.is_empty() => format!("HTTP {}", self.status.as_u16()),
            body => format!("HTTP {}: {body}", self.status.as_u16()),
        }
    }

    pub fn is_transient(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            || self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED
    }
}

impl Http {
    pub fn new() -> Result<Self, reqwest::Error> {
        // Fails only if a provider is already installed, which serves as well.
        #[allow(deprecated, reason = "kube brings ring, and two providers make rustls panic")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder =
            || Client::builder().user_agent(concat!("penstock/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            verifying: builder().build()?,
            trusting: builder().tls_danger_accept_invalid_certs(true).build()?,
        })
    }

    /// The last reply, or why there was none. The error never holds the URL's path or query.
    pub async fn exchange(
        &self,
        endpoint: &Endpoint,
        limits: Limits,
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<Reply, String> {
        let client = if endpoint.verify_tls { &self.verifying } else { &self.trusting };
        let mut failures = 0;
        loop {
            let result = attempt(request(client), limits).await;
            let (transient, asked_pause) = match &result {
                Ok(reply) => (reply.is_transient(), reply.retry_after),
                Err(error) => (!is_certificate_error(error) && !error.is_redirect(), None),
            };
            if !transient || failures >= limits.retries {
                return result.map_err(|error| describe(error, limits.timeout));
            }
            tokio::time::sleep(asked_pause.unwrap_or(backoff(
                FIRST_RETRY,
                LONGEST_RETRY,
                failures,
            )))
            .await;
            failures += 1;
        }
    }
}

async fn attempt(request: RequestBuilder, limits: Limits) -> Result<Reply, reqwest::Error> {
    let mut response = request.timeout(limits.timeout).send().await?;
    let status = response.status();
    let retry_after = response
        .headers()
        .get(header::RETRY_AFTER)
        .filter(|_| {
            matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
        })
        .and_then(|value| Duration::try_from_secs_f64(value.to_str().ok()?.parse().ok()?).ok())
        .map(|pause| pause.min(LONGEST_RETRY_AFTER));
    let mut body = Vec::new();
    while body.len() <= limits.body_bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let truncated = body.len() > limits.body_bytes;
    body.truncate(limits.body_bytes);
    Ok(Reply { status, body, truncated, retry_after })
}

/// The error and all that caused it. An `io::Error` hides the error that it wraps from `source`.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

fn is_certificate_error(error: &reqwest::Error) -> bool {
    causes(error)
        .any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))))
}

fn describe(error: reqwest::Error, timeout: Duration) -> String {
    if error.is_timeout() {
        return format!("no reply within {}", format_duration(timeout));
    }
    causes(&error.without_url()).last().map(ToString::to_string).unwrap_or_default()
}
