//! What is kept of Flagger's record, for as long as its revisions are in use.

use serde::{Deserialize, Serialize};

use super::State;
use crate::base::Labels;
use crate::object::{Revision, argo_hash};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inheritance {
    /// The primary's revision, until its annotation says the same.
    pub unstamped: Option<Revision>,
    pub aliases: Vec<Alias>,
}

/// Flagger's names for a revision. With these in the status, going back to it starts no release,
/// and a gate that knows a release by its checksum still does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alias {
    revision: Revision,
    hash: String,
    checksum: String,
}

impl Alias {
    pub fn new(revision: &Revision, hash: &str, configs: Option<&Labels>) -> Self {
        let entries = |configs: &Labels| {
            configs.iter().map(|(id, sum)| format!("{id}:{sum}")).collect::<Vec<_>>().join(" ")
        };
        let configs =
            configs.map_or("<nil>".to_owned(), |configs| format!("map[{}]", entries(configs)));
        // The checksum is a hash of how Go prints the two.
        let printed = format!(
            "(struct {{ TrackedConfigs *map[string]string; LastAppliedSpec string }}){{TrackedConfigs:(*map[string]string){configs} LastAppliedSpec:(string){hash}}}"
        );
        Self {
            revision: revision.clone(),
            hash: hash.to_owned(),
            checksum: argo_hash::hash(printed.bytes()),
        }
    }
}

impl State {
    fn alias(&self, revision: &Revision) -> Option<&Alias> {
        self.inherited.as_ref()?.aliases.iter().find(|alias| alias.revision == *revision)
    }

    /// A revision's name in the status: Flagger's hash, if one was inherited.
    pub fn name_of(&self, revision: &Revision) -> String {
        self.alias(revision).map_or_else(|| revision.to_string(), |alias| alias.hash.clone())
    }

    /// A revision's checksum for webhooks: Flagger's, if one was inherited.
    pub fn checksum_of(&self, revision: &Revision) -> String {
        self.alias(revision).map_or_else(|| revision.to_string(), |alias| alias.checksum.clone())
    }

    /// Forgets what is no longer needed.
    pub fn spend_inheritance(&mut self, is_stamped: bool) {
        let Some(mut inherited) = self.inherited.take() else { return };
        inherited.unstamped.take_if(|_| is_stamped);
        inherited
            .aliases
            .retain(|alias| [&self.applied, &self.promoted].contains(&&alias.revision));
        self.inherited =
            Some(inherited).filter(|it| it.unstamped.is_some() || !it.aliases.is_empty());
    }
}
