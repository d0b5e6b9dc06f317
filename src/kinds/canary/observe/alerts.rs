//! Turns a Canary's alerts into recipients.

use super::Reader;
use crate::analysis::resolve::Reference;
use crate::api::flagger::AlertProviderSpec;
use crate::base::Refusal;
use crate::http::{ChatService, Endpoint, Recipient};
use crate::kinds::canary::spec::{Spec, endpoint};
use crate::notifiers;
use crate::object::kind::ALERT_PROVIDER;
use crate::object::{Obstacle, Secret, Severity};

#[derive(Default)]
pub struct Recipients {
    /// Each usable recipient, with the least severity that it wants.
    reachable: Vec<(Severity, Recipient)>,
    /// Why the first unreachable recipient cannot be reached.
    pub refusal: Option<Refusal>,
}

impl Recipients {
    /// Who wants alerts of this severity. A recipient that is listed twice is told once.
    pub fn of(&self, severity: Severity) -> Vec<&Recipient> {
        let mut found = Vec::new();
        for (least, recipient) in &self.reachable {
            if *least <= severity && !found.contains(&recipient) {
                found.push(recipient);
            }
        }
        found
    }
}

impl Reader<'_> {
    pub(super) fn recipients(&self, spec: &Spec) -> Result<Recipients, Obstacle> {
        let mut found = Recipients::default();
        if spec.alerts.is_empty() {
            let global = self.settings.notify.recipient.clone();
            found.reachable.extend(global.map(|recipient| (Severity::Info, recipient)));
        }
        for alert in &spec.alerts {
            match Obstacle::once_loaded(self.recipient(&alert.provider))? {
                Ok(recipient) => found.reachable.push((alert.least, recipient)),
                Err(refusal) => {
                    found.refusal = Refusal::gravest(found.refusal.into_iter().chain([refusal]))
                }
            }
        }
        Ok(found)
    }

    fn recipient(&self, reference: &Reference) -> Result<Recipient, Obstacle> {
        // Whoever has a chat's address can post to it.
        let (key, wire): (_, AlertProviderSpec) =
            self.resolver()
                .follow(&ALERT_PROVIDER, reference, &self.settings.namespace, |_| true)?;
        let within = |refusal: Refusal| refusal.within(&key);
        let set = |value: Option<String>| value.filter(|value| !value.is_empty());
        let service = notifiers::named(&wire.kind, "spec.type").map_err(within)?;
        let proxy =
            set(wire.proxy).map(|url| endpoint("spec.proxy", &url).map_err(within)).transpose()?;
        let names = wire.channel.iter().chain(&wire.username).map(String::len).sum();
        self.budget.text(names).map_err(|lack| lack.at(&reference.field))?;
        let address = match (&wire.secret_ref, set(wire.address)) {
            (Some(secret), _) => {
                address(service, &self.resolver().secret(&key, "spec.secretRef", secret)?)?
            }
            (None, Some(url)) => endpoint("spec.address", &url).map_err(within)?,
            (None, None) => {
                let cure = "set it, or spec.secretRef";
                return Err(within(Refusal::invalid("spec.address", "is missing", cure)).into());
            }
        };
        Ok(Recipient {
            service,
            address: self.resolver().afford(address.through(proxy), &reference.field)?,
            channel: set(wire.channel).or_else(|| Some("general".to_owned())),
            username: set(wire.username).unwrap_or_else(|| "flagger".to_owned()),
        })
    }
}

fn address(service: &dyn ChatService, secret: &Secret) -> Result<Endpoint, Refusal> {
    let address = Endpoint::parse(&secret.required("address")?)
        .map_err(|why| secret.unusable("address", format!("is no usable URL ({why})")))?;
    match secret.optional("token")?.filter(|_| service.takes_token()) {
        Some(token) => address.with_bearer(&token).map_err(|why| secret.unusable("token", why)),
        None => Ok(address),
    }
}
