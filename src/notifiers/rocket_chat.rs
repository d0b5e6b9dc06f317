//! Rocket.Chat's incoming webhooks.

use serde_json::{Value, json};

use super::markup::fenced;
use crate::base::fields;
use crate::http::{Alert, ChatService, Recipient, Reply};

#[derive(Debug)]
pub struct RocketChat;

impl ChatService for RocketChat {
    fn name(&self) -> &'static str {
        "rocket"
    }

    fn payload(&self, alert: &Alert, to: &Recipient) -> Value {
        fields::without_nulls(json!({
            "channel": to.channel,
            "alias": to.username,
            "text": fenced(alert),
            "parseUrls": false,
        }))
    }

    fn accepted(&self, reply: &Reply) -> bool {
        reply.is_success() && reply.json()["success"] != false
    }
}
