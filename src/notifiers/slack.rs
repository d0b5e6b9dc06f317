//! Slack's incoming webhooks, and `chat.postMessage` with a bot's token.

use serde_json::{Value, json};

use super::markup::escaped;
use crate::base::fields;
use crate::http::{Alert, ChatService, Recipient, Reply, Retry};

/// Of the text in one section.
const LONGEST_TEXT: usize = 3000;

#[derive(Debug)]
pub struct Slack;

impl ChatService for Slack {
    fn name(&self) -> &'static str {
        "slack"
    }

    fn takes_token(&self) -> bool {
        true
    }

    fn payload(&self, alert: &Alert, to: &Recipient) -> Value {
        let section = |text: &str| {
            let text = escaped(text, LONGEST_TEXT);
            json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
        };
        let body = alert.body().collect::<Vec<_>>().join("\n");
        fields::without_nulls(json!({
            "channel": to.channel,
            "username": to.username,
            "blocks": [section(alert.heading()), section(&body)],
            // For notifications, which show no blocks.
            "text": escaped(&format!("{}\n{body}", alert.heading()), LONGEST_TEXT),
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
        }))
    }

    /// A webhook fails by its status. The Web API fails with a 200.
    fn accepted(&self, reply: &Reply) -> bool {
        reply.is_success() && reply.json()["ok"] != false
    }

    fn retry(&self, reply: &Reply) -> Retry {
        match reply.json()["error"].as_str() {
            Some("ratelimited" | "rate_limited" | "service_unavailable") => {
                reply.seconds("retry-after").map_or(Retry::WithBackoff, Retry::After)
            }
            _ => reply.retry(),
        }
    }
}
