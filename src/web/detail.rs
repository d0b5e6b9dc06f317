//! All that one viewer may see of one release.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tokio::time::Instant;

use super::access::{Viewer, Visible};
use super::place::Target;
use crate::kinds::Restart;
use crate::object::kind::RELEASE_APPROVAL;
use crate::object::{Cluster, Kind, Lenient, Object, Unreadable};
use crate::release::history::report::Report;
use crate::release::history::{History, archive};
use crate::release::overview::{Hold, Overview, Placement};
use crate::runtime::{Failure, Reader, Right};

pub struct Detail {
    pub target: Target,
    pub owner: Object,
    pub view: Overview,
    pub placements: Vec<Placement>,
    pub events: Vec<Object>,
    records: Vec<Object>,
    /// The kinds that are left out, since the viewer or the dashboard may not read them.
    pub hidden: BTreeSet<&'static Kind>,
}

pub enum Lookup {
    Found(Box<Detail>),
    Missing,
    Unreadable(Unreadable),
}

impl Detail {
    /// Waits until `end` for what is loading, and then leaves that out. `reader` is woken by any
    /// later change.
    pub async fn look_up(
        target: &Target,
        viewer: &Viewer,
        reader: &mut Reader,
        end: Instant,
    ) -> Result<Lookup, Failure> {
        loop {
            let (mut rights, waits) = (BTreeSet::new(), Instant::now() < end);
            let read = reader.read(|cluster| {
                Self::read(
                    target,
                    &Visible { cluster, viewer, rights: RefCell::new(&mut rights), waits },
                )
            });
            if let Ok(Some(detail)) = &read {
                let restarted = detail.restart().map(|it| it.key().clone());
                rights.extend([target.key.clone()].into_iter().chain(restarted).map(Right::Patch));
                if matches!(detail.view.held_by, Some(Hold::Rule(_))) {
                    rights.insert(Right::Create(&RELEASE_APPROVAL, target.key.namespace.clone()));
                }
            }
            let verdicts = || rights.iter().map(|it| viewer.verdict(it)).collect::<Vec<_>>();
            let before = verdicts();
            viewer.learn(&rights).await?;
            match read {
                _ if verdicts() != before => {}
                Err(Unreadable::Loading) if waits => reader.wait(end).await,
                Err(why) => return Ok(Lookup::Unreadable(why)),
                Ok(found) => {
                    return Ok(found.map_or(Lookup::Missing, |it| Lookup::Found(it.into())));
                }
            }
        }
    }

    fn read(target: &Target, cluster: &dyn Cluster) -> Result<Option<Self>, Unreadable> {
        let Some(owner) = cluster.get(&target.key)? else { return Ok(None) };
        let (release, mut hidden) = (target.release, BTreeSet::new());
        let cluster = &Lenient::new(cluster, &mut hidden);
        // All are read before any can fail, so that they load side by side.
        let history = History::of(&owner).unwrap_or_default();
        let records: Vec<_> =
            history.rows().map(|row| cluster.get(&archive::key(&owner, row))).collect();
        let events = cluster.related(&release.events, owner.namespace(), owner.uid());
        let placements = (release.placements)(&owner, cluster);
        Ok(Some(Self {
            view: (release.overview)(&owner, cluster)?,
            placements: placements?,
            events: events?,
            records: records.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?,
            target: target.clone(),
            owner,
            hidden,
        }))
    }

    /// None if a later version has written the history.
    pub fn report(&self) -> Option<Report> {
        Report::of(&self.owner, &self.records, &self.view.metrics)
    }

    pub fn restart(&self) -> Option<Restart> {
        Restart::of(self.target.release, &self.owner).ok()
    }
}
