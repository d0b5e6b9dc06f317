//! Follows a Canary's references, which may lead to other namespaces.

use serde::de::DeserializeOwned;

use super::Reader;
use crate::api::flagger::SecretRef;
use crate::canary::spec::Reference;
use crate::model::{Key, Kind, Obstacle, Refusal, Secret};

impl Reader<'_> {
    /// The address and the spec of the object.
    pub(super) fn follow<T: DeserializeOwned>(
        &self,
        kind: &'static Kind,
        reference: &Reference,
    ) -> Result<(Key, T), Obstacle> {
        let own = self.owner.namespace();
        let key = Key::new(kind, reference.namespace.as_deref().unwrap_or(own), &reference.name);
        if let Some(flag) = self.settings.confined_by.filter(|_| key.namespace != own) {
            return Err(Refusal::invalid(
                &reference.field,
                format!("names {key}, but under {flag} another namespace cannot be read"),
                &format!("copy it to the namespace {own}, or run the operator without that flag"),
            )
            .into());
        }
        let object = self.cluster.get(&key)?;
        let object = object.ok_or_else(|| Refusal::absent(&reference.field, &key))?;
        let spec = object.decode("spec").map_err(|refusal| refusal.within(&key))?;
        Ok((key, spec))
    }

    /// A Secret lives beside the object that names it, so a Canary cannot choose whose it reads.
    pub(super) fn secret(
        &self,
        holder: &Key,
        field: &str,
        reference: &SecretRef,
    ) -> Result<Secret, Obstacle> {
        Secret::read(self.cluster, &holder.namespace, &reference.name, &format!("{holder} {field}"))
    }
}
