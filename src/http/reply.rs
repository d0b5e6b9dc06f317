use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::Endpoint;
use crate::base::{budget, text};

/// More of a reply than this never shows, whatever is hidden in it.
const LONGEST_QUOTE: usize = 4096;
/// In bytes of memory. The densest 1 MiB that Prometheus can send fits.
const LARGEST_JSON: usize = 40 << 20;

/// An HTTP reply. Its words reach a message only through [`Reply::quote`].
pub struct Reply {
    pub from: Endpoint,
    pub status: u16,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub truncated: bool,
}

/// Whether a request is worth making again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    No,
    WithBackoff,
    After(Duration),
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_redirect(&self) -> bool {
        (300..400).contains(&self.status) && self.headers.contains_key("location")
    }

    /// Null if the body is not JSON, or has more parts than any API's.
    pub fn json(&self) -> Value {
        if budget::size_once_parsed(&self.body) > LARGEST_JSON {
            return Value::Null;
        }
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn contains(&self, words: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(words)
    }

    /// A part of the reply, short and without credentials.
    pub fn quote(&self, part: &str) -> String {
        text::excerpt(&self.from.redact(&text::excerpt(part, LONGEST_QUOTE)), 200)
    }

    /// The status and the start of the body, for a message.
    pub fn summary(&self) -> String {
        match self.quote(&String::from_utf8_lossy(&self.body)) {
            _ if self.is_redirect() => format!(
                "HTTP {}, a redirect that is not followed: name the final URL, past any sign-in",
                self.status
            ),
            body if body.is_empty() => format!("HTTP {}", self.status),
            body => format!("HTTP {}: {body}", self.status),
        }
    }

    /// A header that counts seconds.
    pub fn seconds(&self, header: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(self.headers.get(header)?.parse().ok()?).ok()
    }

    /// By the rules of HTTP alone.
    pub fn retry(&self) -> Retry {
        match self.status {
            429 | 503 => self.seconds("retry-after").map_or(Retry::WithBackoff, Retry::After),
            500 | 502 | 504..600 => Retry::WithBackoff,
            _ => Retry::No,
        }
    }
}
