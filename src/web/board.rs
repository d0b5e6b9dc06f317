//! Every release as a list shows it, worked out once for each change and shared by all viewers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::watch;

use super::access::Viewer;
use crate::base::Time;
use crate::kinds::Release;
use crate::object::{Key, Kind, Object, Unreadable};
use crate::release::explanation::{Need, is_at_rest, need};
use crate::release::overview::Overview;
use crate::runtime::{Arrival, Failure, Mirror, Right};

pub struct Board {
    pub releases: Vec<&'static Release>,
    mirror: Mirror,
    state: watch::Sender<State>,
}

#[derive(Default)]
pub struct State {
    /// By namespace, name and kind.
    entries: BTreeMap<(String, String, &'static str), Arc<Entry>>,
    /// The kinds whose objects have all been taken in.
    loaded: BTreeSet<&'static str>,
}

/// It is made from the release alone, so whoever may list that may see all of it.
pub struct Entry {
    pub release: &'static Release,
    pub view: Overview,
    pub section: Section,
    /// When it last began or ended a release.
    pub since: Option<Time>,
    /// What a search looks in, in lower case.
    pub words: String,
}

/// In the order of the list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Needs(Need),
    Underway,
    AtRest,
}

/// The board as one viewer sees it.
#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Arc<Entry>>,
    /// Whether they may list every kind in all that is watched.
    pub is_whole: bool,
    /// The kinds that cannot be listed for a reason other than the viewer's rights.
    pub gaps: Vec<(&'static Kind, Unreadable)>,
}

impl Board {
    pub fn start(mirror: &Mirror, releases: Vec<&'static Release>) -> Arc<Self> {
        let board = Arc::new(Self { releases, mirror: mirror.clone(), state: Default::default() });
        for release in &board.releases {
            tokio::spawn(board.clone().follow(release));
        }
        board
    }

    pub fn changes(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    async fn follow(self: Arc<Self>, release: &'static Release) {
        let mut arrivals = self.mirror.arrivals(release.kind);
        while let Some(arrival) = arrivals.recv().await {
            match arrival {
                Arrival::Object(key) => {
                    let entry = self.mirror.peek(&key).and_then(|it| Entry::of(release, &it));
                    let place = (key.namespace, key.name, release.name);
                    self.state.send_modify(|state| match entry {
                        Some(entry) => _ = state.entries.insert(place, entry.into()),
                        None => _ = state.entries.remove(&place),
                    });
                }
                // After its CRD has gone and come back, nothing else tells what has gone with it.
                Arrival::Loaded => self.state.send_modify(|state| {
                    let is_back = !state.loaded.insert(release.name);
                    state.entries.retain(|(namespace, name, kind), _| {
                        !is_back
                            || *kind != release.name
                            || self.mirror.peek(&Key::new(release.kind, namespace, name)).is_some()
                    });
                }),
            }
        }
    }

    /// `scope` is the namespace that is watched, if it is only one.
    pub async fn seen_by(&self, viewer: &Viewer, scope: Option<&str>) -> Result<Listing, Failure> {
        let everywhere = |it: &Release| Right::List(it.kind, scope.map(str::to_owned));
        viewer.learn(&self.releases.iter().map(|it| everywhere(it)).collect()).await?;
        let (mut listing, mut shown) =
            (Listing { is_whole: true, ..Listing::default() }, BTreeMap::new());
        for release in &self.releases {
            let may = viewer.may(&everywhere(release));
            match self.mirror.availability(release.kind) {
                // A cluster that uses no groups need not have their CRD, or rights to them.
                Err(why) if release.is_group() && why != Unreadable::Loading => {}
                Ok(()) if self.state.borrow().loaded.contains(release.name) => {
                    listing.is_whole &= may || release.is_group();
                    shown.insert(release.name, may);
                }
                Ok(()) => listing.gaps.push((release.kind, Unreadable::Loading)),
                Err(Unreadable::Forbidden(_)) if !may => listing.is_whole = false,
                Err(gap) => listing.gaps.push((release.kind, gap)),
            }
        }
        listing.entries = self.state.borrow().entries.values().cloned().collect();
        listing.entries.retain(|it| shown.contains_key(it.release.name));
        let needed = |it: &Entry| {
            let is_granted = shown.get(it.release.name) == Some(&true);
            (!is_granted).then(|| Right::List(it.release.kind, Some(it.view.namespace.clone())))
        };
        viewer.learn(&listing.entries.iter().filter_map(|it| needed(it)).collect()).await?;
        listing.entries.retain(|it| needed(it).is_none_or(|right| viewer.may(&right)));
        Ok(listing)
    }
}

impl Listing {
    pub fn is_loading(&self) -> bool {
        self.gaps.iter().any(|(_, why)| *why == Unreadable::Loading)
    }
}

impl Section {
    pub fn of(view: &Overview) -> Self {
        let other = if is_at_rest(view) { Self::AtRest } else { Self::Underway };
        need(view).map_or(other, Self::Needs)
    }
}

impl Entry {
    fn of(release: &'static Release, owner: &Object) -> Option<Self> {
        let view = Overview { metrics: Vec::new(), ..release.stored_overview(owner)? };
        let since = ["/status/history/latest/ended", "/status/history/latest/started"];
        let since = since.into_iter().find_map(|at| Time::parse(owner.text(at)));
        let labels = owner.labels_at("/metadata/labels").into_iter();
        let labels: String = labels.map(|(key, value)| format!(" {key}={value}")).collect();
        let Overview { namespace, name, phase, revision, images, .. } = &view;
        let (kind, images) = (release.name, images.join(" "));
        let words = format!("{namespace}/{name} {kind}/{name} {phase} {revision} {images}{labels}");
        Some(Self {
            release,
            section: Section::of(&view),
            since,
            words: words.to_lowercase(),
            view,
        })
    }
}
