//! Which of the files' objects take part in one simulation.

use crate::kinds::{GROUP, Release, group, member_kinds};
use crate::manifests::{Document, Index, Neighbours};
use crate::object::kind::{NAMESPACE, RELEASE_POLICY};
use crate::object::{Cluster, Key, Kind, Object};
use crate::release::rules::selects_namespace;
use crate::sim::preview::{self, Error, Player, Script, Timeline};

fn is_of(kind: &Kind, Document { object, .. }: &Document) -> bool {
    (object.text("/apiVersion"), object.text("/kind")) == (kind.api_version, kind.name)
}

pub fn is_policy(document: &Document) -> bool {
    is_of(&RELEASE_POLICY, document)
}

/// Its kind, if it has a timeline of its own.
pub fn subject(document: &Document) -> Option<&'static Release> {
    Release::all().find(|release| is_of(release.kind, document))
}

pub fn play<'a>(
    release: &'static Release,
    (document, files): (&'a Document, &Neighbours<'a>),
    index: &'a Index<'a>,
    script: &Script,
) -> Result<Timeline, Error> {
    let owner = &document.object;
    let player = |document: &'a Document| {
        let objects = Neighbours::of(document, index).objects();
        Some(Player { release: subject(document)?, owner: document.object.clone(), objects })
    };
    let players: Vec<Player> = match release.is_group() {
        true => {
            let members =
                group::selected(owner, files, &member_kinds()).into_iter().map(|it| it.key);
            members
                .filter_map(|key| player(files.find(key.kind.name, &key.namespace, &key.name)?))
                .collect()
        }
        false => vec![Player { release, owner: owner.clone(), objects: files.objects() }],
    };
    if players.is_empty() {
        let what = format!("a {} with no member in these files", GROUP.kind.name);
        return Err(Error::NotBuilt(what, "add their manifests"));
    }
    let get = |kind, name: &str| files.get(&Key::new(kind, "", name)).ok().flatten();
    let (namespace, names) = (
        get(&NAMESPACE, owner.namespace()),
        files.outlines(&RELEASE_POLICY, "").unwrap_or_default(),
    );
    let policies = names.keys().filter_map(|name| get(&RELEASE_POLICY, name));
    let policies: Vec<Object> = policies
        .filter(|it| selects_namespace(it, owner.namespace(), namespace.as_ref()))
        .collect();
    preview::play((release, owner), &players, &policies, script)
}
