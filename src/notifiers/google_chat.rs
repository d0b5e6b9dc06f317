//! Google Chat's incoming webhooks. A card, unlike a text message, can mention nobody.

use serde_json::{Value, json};

use super::markup::escaped;
use crate::http::{Alert, ChatService, Recipient};

/// Keeps the message far below its limit of 32,000 bytes.
const LONGEST_LINE: usize = 4000;

#[derive(Debug)]
pub struct GoogleChat;

impl ChatService for GoogleChat {
    fn name(&self) -> &'static str {
        "gchat"
    }

    fn payload(&self, alert: &Alert, _: &Recipient) -> Value {
        let heading = format!("<b>{}</b>", escaped(alert.heading(), LONGEST_LINE));
        let lines = alert.body().map(|line| escaped(line, LONGEST_LINE));
        let lines = std::iter::once(heading).chain(lines);
        let widgets: Vec<Value> = lines.map(|it| json!({"textParagraph": {"text": it}})).collect();
        json!({"cardsV2": [{"cardId": "alert", "card": {"sections": [{"widgets": widgets}]}}]})
    }
}
