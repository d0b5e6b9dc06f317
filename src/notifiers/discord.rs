//! Discord's "Execute Webhook".

use serde_json::{Value, json};
use url::Url;

use super::markup::fenced;
use crate::base::text;
use crate::http::{Alert, ChatService, Endpoint, Recipient};
use crate::object::Severity;

/// Of the 80 characters that a name may have, one is left for the ellipsis.
const LONGEST_NAME: usize = 79;

#[derive(Debug)]
pub struct Discord;

impl ChatService for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn url(&self, address: &Endpoint) -> Url {
        let given = address.url();
        let mut url = given.clone();
        // The Slack-compatible form of the webhook cannot forbid mentions.
        url.set_path(given.path().trim_end_matches('/').trim_end_matches("/slack"));
        // Without `wait`, a message that is not saved is no error.
        let kept = given.query_pairs().filter(|(name, _)| name != "wait");
        url.query_pairs_mut().clear().extend_pairs(kept).append_pair("wait", "true");
        url
    }

    fn payload(&self, alert: &Alert, to: &Recipient) -> Value {
        let color = match alert.severity() {
            Severity::Info => 0x2e_a0_43,
            Severity::Warn => 0xd2_99_22,
            Severity::Error => 0xda_36_33,
        };
        json!({
            "username": text::excerpt(&to.username, LONGEST_NAME),
            "embeds": [{"description": fenced(alert), "color": color}],
            "allowed_mentions": {"parse": []},
        })
    }
}
