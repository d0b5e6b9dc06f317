//! Microsoft Teams. Workflows and the older connectors both take an Adaptive Card.

use serde_json::{Value, json};

use crate::http::{Alert, ChatService, Recipient, Reply, Retry};
use crate::object::Severity;

/// A connector fails with a 200 that has these words and the real status.
const FAILURE: &str = "Microsoft Teams endpoint returned HTTP error ";

#[derive(Debug)]
pub struct Teams;

impl ChatService for Teams {
    fn name(&self) -> &'static str {
        "msteams"
    }

    fn payload(&self, alert: &Alert, _: &Recipient) -> Value {
        let color = match alert.severity() {
            Severity::Info => "Good",
            Severity::Warn => "Warning",
            Severity::Error => "Attention",
        };
        let heading =
            json!({"type": "TextRun", "text": alert.heading(), "weight": "Bolder", "color": color});
        // Unlike a TextBlock or a fact, a TextRun has no Markdown.
        let lines = alert.body().map(|line| json!({"type": "TextRun", "text": line}));
        let blocks = std::iter::once(heading).chain(lines);
        let blocks: Vec<Value> =
            blocks.map(|run| json!({"type": "RichTextBlock", "inlines": [run]})).collect();
        json!({
            "type": "message",
            "attachments": [{
                "contentType": "application/vnd.microsoft.card.adaptive",
                "content": {"type": "AdaptiveCard", "version": "1.2", "body": blocks},
            }],
        })
    }

    fn accepted(&self, reply: &Reply) -> bool {
        reply.is_success() && !reply.contains(FAILURE) && !reply.contains("delivery failed")
    }

    fn retry(&self, reply: &Reply) -> Retry {
        if ["429", "5"].iter().any(|status| reply.contains(&format!("{FAILURE}{status}"))) {
            return Retry::WithBackoff;
        }
        reply.retry()
    }
}
