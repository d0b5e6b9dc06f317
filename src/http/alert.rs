//! Messages for people, and their way to a chat service.

use std::fmt;

use serde_json::Value;
use url::Url;

use super::{Endpoint, Reply, Retry};
use crate::base::text;
use crate::object::Severity;

/// The API of one chat service. It does no I/O.
pub trait ChatService: Sync + fmt::Debug {
    /// As manifests spell it.
    fn name(&self) -> &'static str;

    /// Whether it takes a bearer token beside its address.
    fn takes_token(&self) -> bool {
        false
    }

    /// Where to POST.
    fn url(&self, address: &Endpoint) -> Url {
        address.url().clone()
    }

    /// The message, in a form in which the service takes none of the alert's text for markup.
    fn payload(&self, alert: &Alert, to: &Recipient) -> Value;

    fn accepted(&self, reply: &Reply) -> bool {
        reply.is_success()
    }

    fn retry(&self, reply: &Reply) -> Retry {
        reply.retry()
    }
}

impl PartialEq for dyn ChatService {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recipient {
    pub service: &'static dyn ChatService,
    pub address: Endpoint,
    pub channel: Option<String>,
    pub username: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AlertPost {
    pub alert: Alert,
    pub to: Recipient,
}

/// Each part is one bounded line, in which no client finds a mention or a URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    severity: Severity,
    heading: String,
    message: String,
    facts: Vec<String>,
}

impl Alert {
    pub fn new(severity: Severity, subject: &str, message: &str) -> Self {
        let word = match severity {
            Severity::Info => "",
            Severity::Warn => "Warning: ",
            Severity::Error => "Error: ",
        };
        let heading = format!("{word}{}", inert(subject, 320));
        Self { severity, heading, message: inert(message, 1100), facts: Vec::new() }
    }

    pub fn with_fact(mut self, name: &'static str, value: &str) -> Self {
        self.facts.push(format!("{name}: {}", inert(value, 320)));
        self
    }

    pub fn severity(&self) -> Severity {
        self.severity
    }

    pub fn heading(&self) -> &str {
        &self.heading
    }

    /// The message, and then the facts.
    pub fn body(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.message).chain(&self.facts).map(String::as_str)
    }
}

/// Chat clients find mentions and URLs even in plain text. A zero-width space breaks them up.
fn inert(text: &str, limit: usize) -> String {
    let broken = text.replace('@', "@\u{200b}").replace("://", ":\u{200b}//");
    text::excerpt(&broken.replace("www.", "www\u{200b}."), limit)
}
