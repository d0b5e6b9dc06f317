use std::fmt;
use std::time::Duration;

use url::Url;

use super::Endpoint;

/// A request to a metric provider. It prints as its server alone, since the rest may hold Secrets'
/// values.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub server: Endpoint,
    pub method: Method,
    pub url: Url,
    pub body: String,
    /// For each attempt.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
}

impl Request {
    /// Of `path`, below whatever path the server's address has.
    pub fn get(server: &Endpoint, path: &str, timeout: Duration) -> Self {
        let url = server.below(path);
        Self { server: server.clone(), method: Method::Get, url, body: String::new(), timeout }
    }

    pub fn with_parameters(mut self, parameters: &[(&str, &str)]) -> Self {
        self.url.query_pairs_mut().extend_pairs(parameters);
        self
    }

    pub fn posting(self, content_type: &'static str, body: String) -> Self {
        Self { server: self.server.sending(content_type), method: Method::Post, body, ..self }
    }

    /// Keeps these out of whatever is quoted from the reply.
    pub fn hiding(self, secrets: &[String]) -> Self {
        Self { server: self.server.hiding(secrets), ..self }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.method, self.server)
    }
}
