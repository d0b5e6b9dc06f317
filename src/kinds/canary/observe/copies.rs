//! Every copy that was made for the primary, also those that no spec names any more.

use std::collections::BTreeSet;

use super::{Reader, Workloads};
use crate::kinds::canary::config::{self, Backup};
use crate::kinds::canary::scaler::{Scaler, ScalerKind, ScalerRef};
use crate::kinds::canary::state::{CopyName, State};
use crate::object::kind::HPA;
use crate::object::{Child, Key, Obstacle, Unreadable};

#[derive(Default)]
pub struct Copies {
    /// The copies that exist in the cluster.
    pub made: Vec<Child>,
    pub backups: Vec<Backup>,
    /// Autoscalers that `autoscalerRef` named before.
    pub dropped_scalers: Vec<Scaler>,
}

impl Workloads {
    /// The copies that exist or are planned, and those of dropped autoscalers not yet put back.
    pub fn copies_to_remember(&self, state: &State) -> BTreeSet<CopyName> {
        let dropped = self.copies.dropped_scalers.iter();
        let dropped = dropped.filter(|it| it.released().change().is_some()).map(|it| &it.copy);
        let all = self.copies.made.iter().chain(dropped).chain(self.planned_copies(state));
        all.map(|copy| CopyName::of(&copy.key)).collect()
    }

    pub fn planned_copies(&self, state: &State) -> impl Iterator<Item = &Child> {
        let has_previous = state.previous.is_some();
        let backups = self.copies.backups.iter().filter(move |_| has_previous);
        self.current_copies().chain(backups.map(|it| &it.backup))
    }

    /// The copies that the target's template and autoscaler lead to.
    pub fn current_copies(&self) -> impl Iterator<Item = &Child> {
        let configs = self.configs.iter().map(|config| &config.copy);
        configs.chain(self.scaler.iter().map(|scaler| &scaler.copy))
    }
}

impl Reader<'_> {
    pub(super) fn copies(&self, workloads: &Workloads) -> Result<Copies, Obstacle> {
        let namespace = self.owner.namespace();
        let stored = self.prior.iter().flat_map(|state| &state.copies);
        let mut keys: BTreeSet<Key> = stored.filter_map(|name| name.key(namespace)).collect();
        // A state from version 1 or from Flagger lists no copies, so find them through the primary.
        let used = workloads.primary.live.iter().flat_map(|it| config::used_by(it, namespace));
        keys.extend(
            used.filter(|key| self.settings.track_configs && key.name.ends_with("-primary")),
        );
        let scalers = self.cluster.related(&HPA, namespace, &workloads.primary.key.name)?;
        let scalers = scalers.iter().filter(|hpa| self.is_ours(hpa));
        keys.extend(scalers.map(|hpa| Key::new(&HPA, namespace, hpa.name())));

        let mut copies = Copies::default();
        let mut all: Vec<Child> = workloads.current_copies().cloned().collect();
        keys.retain(|key| all.iter().all(|current| current.key != *key));
        for key in keys {
            let copy = self.if_served(key)?;
            let source = copy.key.name.strip_suffix("-primary");
            if let Some((kind, name)) = ScalerKind::of(copy.key.kind).zip(source) {
                let source = self.if_served(Key::new(kind.api(), namespace, name))?.live;
                let (spec, copy) = (ScalerRef::plain(kind, name), copy.clone());
                copies.dropped_scalers.extend(source.map(|source| Scaler { spec, source, copy }));
            }
            all.push(copy);
        }
        all.retain(|copy| copy.live.as_ref().is_some_and(|live| self.is_ours(live)));
        if let Some(prior) = self.prior {
            copies.backups = self.backups(prior, workloads, &all)?;
        }
        Ok(Copies { made: all, ..copies })
    }

    fn backups(
        &self,
        prior: &State,
        workloads: &Workloads,
        made: &[Child],
    ) -> Result<Vec<Backup>, Obstacle> {
        let revision = prior.previous.as_ref().map_or(&prior.promoted, |it| &it.revision);
        let name = |copy: &Child| format!("{}-{revision}", copy.key.name);
        let has_backup = |copy: &Child| made.iter().any(|other| other.key.name == name(copy));
        let will_change = |copy: &Child| {
            let source = workloads.configs.iter().find(|config| config.copy.key == copy.key);
            source.zip(copy.live.as_ref()).is_some_and(|(config, live)| {
                config::checksum(&config.source) != config::checksum(live)
            })
        };
        let backup = |copy: &Child| {
            let backup = self.cluster.child(Key { name: name(copy), ..copy.key.clone() })?;
            Ok(Backup { copy: copy.clone(), backup })
        };
        made.iter().filter(|copy| has_backup(copy) || will_change(copy)).map(backup).collect()
    }

    /// An autoscaler's CRD may have been removed along with it.
    fn if_served(&self, key: Key) -> Result<Child, Unreadable> {
        match self.cluster.child(key.clone()) {
            Err(Unreadable::NotServed(_)) => Ok(Child { key, live: None }),
            read => read,
        }
    }
}
