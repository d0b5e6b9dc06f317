//! When the objects that belong to a release have to be looked at again: not for its status alone.

use std::collections::HashMap;

use kube::runtime::watcher::Event;

use super::address::Address;
use super::store::Claim;
use super::topic::Topic;
use crate::object::Kind;
use crate::runtime::raw::Raw;

/// Of each release that is served, as its watch last showed it.
#[derive(Default)]
pub struct Generations(HashMap<Topic, i64>);

impl Generations {
    /// Gives the release if it has come to this operator, or has a new generation.
    pub fn note(&mut self, kind: &Kind, event: &Event<Raw>, claim: Claim) -> Option<Topic> {
        let (Event::Apply(raw) | Event::InitApply(raw)) = event else { return None };
        let (release, generation) =
            (Address::of(raw).0.topic(kind), raw.meta.generation.unwrap_or_default());
        if claim.is_spared {
            self.forget(release);
            return None;
        }
        // A list may bring another object of the same name and generation.
        let is_news = self.0.insert(release, generation) != Some(generation);
        (is_news || matches!(event, Event::InitApply(_))).then_some(release)
    }

    pub fn forget(&mut self, release: Topic) {
        self.0.remove(&release);
    }
}
