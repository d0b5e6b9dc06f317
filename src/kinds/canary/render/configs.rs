//! The primary's own copies of the ConfigMaps and Secrets, which hold the promoted values.

use serde_json::json;

use super::Source;
use crate::base::fields;
use crate::kinds::canary::config::{Backup, Config};
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::state::State;
use crate::object::{Child, Object, Order, Wanted};

/// On a copy that Penstock made. Flagger lets several primaries use one, so its copies are never pruned.
pub const UNSHARED: &str = "penstock.dev/unshared";

pub(super) fn copies(workloads: &Workloads, state: &State, source: Source<'_>) -> Vec<Wanted> {
    let backups = workloads.copies.backups.iter();
    if let Source::Previous(previous) = source {
        if let Some(restoration) = workloads.restoration_of(&previous.revision) {
            return restoration.copies.iter().map(|(copy, values)| like(values, copy)).collect();
        }
        let restored = |it: &Backup| Some(like(it.backup.live.as_ref()?, &it.copy));
        return backups.filter_map(restored).collect();
    }
    let is_promoting = state.previous.as_ref().is_some_and(|previous| !previous.is_restored);
    let unsaved = backups.filter(|it| is_promoting && it.backup.live.is_none());
    let saves: Vec<Wanted> =
        unsaved.filter_map(|it| Some(like(it.copy.live.as_ref()?, &it.backup))).collect();
    if !saves.is_empty() {
        return saves;
    }
    let copy = |Config { source, copy }: &Config| {
        super::with_labels_of(source, workloads, like(source, copy))
    };
    workloads.configs.iter().map(copy).collect()
}

fn like(source: &Object, copy: &Child) -> Wanted {
    let exactly = |pointer: &str| fields::exactly(source.at(pointer), copy.at(pointer));
    let content = json!({"type": source.at("/type"), "data": exactly("/data"), "binaryData": exactly("/binaryData")});
    let wanted = copy.with(Order::Grow, content);
    match copy.live {
        Some(_) => wanted,
        None => wanted.also(&json!({"metadata": {"annotations": {UNSHARED: "true"}}})),
    }
}
