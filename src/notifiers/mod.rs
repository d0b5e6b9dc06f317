//! The chat services. To add one, write its file and list it here: see `CONTRIBUTING.md`.

mod discord;
mod google_chat;
mod markup;
mod rocket_chat;
mod slack;
mod teams;

pub use slack::Slack;
pub use teams::Teams;

use crate::base::Refusal;
use crate::http::ChatService;

const SERVICES: &[&dyn ChatService] =
    &[&Slack, &Teams, &discord::Discord, &google_chat::GoogleChat, &rocket_chat::RocketChat];

pub fn named(name: &str, field: &str) -> Result<&'static dyn ChatService, Refusal> {
    SERVICES.iter().copied().find(|service| service.name() == name).ok_or_else(|| {
        let built: Vec<&str> = SERVICES.iter().map(|service| service.name()).collect();
        let problem = format!("is {name:?}, a provider that is not built");
        Refusal::unsupported(field, problem, &format!("use one of {}", built.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Api, crds};

    #[test]
    fn the_crd_admits_each_service() {
        let crds = crds::of(Api::Canary, false);
        let crd = crds.iter().find(|it| it["spec"]["names"]["kind"] == "AlertProvider").unwrap();
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let admitted = spec["properties"]["type"]["enum"].as_array().unwrap();
        for service in SERVICES {
            assert!(
                admitted.contains(&service.name().into()),
                "add {service:?} to api/crds/rules.rs"
            );
        }
    }
}
