//! `penstock list --watch`: a line for each change that shows.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde_json::json;

use super::item::{Columns, Item};
use crate::cli::Exit;
use crate::cli::screen::{Screen, print, warn};
use crate::kinds::Release;
use crate::object::{Key, Kind, Object};
use crate::release::words::is_being_checked;
use crate::runtime::Sighting;

struct Printer {
    screen: Screen,
    columns: Columns,
    /// Empty until the heading is printed.
    widths: Vec<usize>,
    shown: BTreeMap<Key, Item>,
}

pub fn watch(
    screen: Screen,
    columns: Columns,
    first: Vec<Item>,
    sightings: impl Iterator<Item = (&'static Kind, Sighting)>,
) -> Exit {
    let mut printer = Printer { screen, columns, widths: Vec::new(), shown: BTreeMap::new() };
    printer.show(first)?;
    for (kind, sighting) in sightings {
        let item = |owner: &Object| Item::of(Release::all().find(|it| it.kind == kind)?, owner);
        let gone = |item| Item { gone: true, ..item };
        match sighting {
            Sighting::Changed(owner) => printer.show(item(&owner))?,
            Sighting::Gone(owner) => printer.show(item(&owner).map(gone))?,
            Sighting::All(owners) => {
                let items: Vec<Item> = owners.iter().filter_map(item).collect();
                let present: BTreeSet<&Key> = items.iter().map(|it| &it.key).collect();
                let missing: Vec<Item> = (printer.shown.values())
                    .filter(|it| it.key.kind == kind && !present.contains(&it.key))
                    .cloned()
                    .collect();
                printer.show(missing.into_iter().map(gone).chain(items))?;
            }
            Sighting::Interrupted(why) => {
                warn(&format!("the watch of {} broke, and is tried again: {why}", kind.plural));
            }
            Sighting::Refused(why) => warn(&format!("cannot watch {}: {why}", kind.plural)),
        }
    }
    Err("no kind of release can be watched: check the CRDs and your rights".into())
}

impl Printer {
    fn show(&mut self, items: impl IntoIterator<Item = Item>) -> io::Result<()> {
        let items: Vec<Item> = items.into_iter().filter(|item| self.is_news(item)).collect();
        if items.is_empty() {
            return Ok(());
        }
        let text = if self.screen.is_json {
            items.iter().map(|item| self.timeless(item)).collect()
        } else {
            let rows = self.columns.rows(&items, self.widths.is_empty());
            self.screen.more_rows(&rows, &mut self.widths)
        };
        for item in items {
            match item.gone {
                true => self.shown.remove(&item.key),
                false => self.shown.insert(item.key.clone(), item),
            };
        }
        print(&text)
    }

    fn is_news(&self, item: &Item) -> bool {
        let Some(shown) = self.shown.get(&item.key) else { return !item.gone };
        let is_passing = !self.screen.is_json && !item.gone && is_being_checked(&item.view);
        !is_passing && self.timeless(shown) != self.timeless(item)
    }

    fn timeless(&self, item: &Item) -> String {
        match self.screen.is_json {
            true => format!("{}\n", json!(item)),
            false => self.screen.table(&[self.columns.row(item, None)]),
        }
    }
}
