//! One release of a list, as JSON or as a row.

use serde::Serialize;

use crate::base::time::age;
use crate::base::{Time, text};
use crate::cli::releases::name_of;
use crate::cli::releases::picture::tone_of;
use crate::cli::screen::{Row, Tone, cells};
use crate::kinds::Release;
use crate::object::{Key, Object};
use crate::release::overview::Overview;
use crate::release::words::{phase_of, share_of, step_of, summary};
use crate::runtime::now;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    #[serde(skip)]
    pub key: Key,
    #[serde(flatten)]
    pub view: Overview,
    pub created_at: String,
    /// What holds the pod template, if that is another object.
    pub workload: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
}

#[derive(Clone, Copy)]
pub struct Columns {
    pub has_namespace: bool,
    pub is_wide: bool,
}

impl Item {
    pub fn of(release: &Release, owner: &Object) -> Option<Self> {
        let view = release.stored_overview(owner)?;
        let key = Key::new(release.kind, owner.namespace(), owner.name());
        let place = (release.template)(owner).ok().filter(|place| place.key != key);
        Some(Self {
            key,
            view,
            created_at: owner.text("/metadata/creationTimestamp").to_owned(),
            workload: place.map(|place| name_of(&place.key)),
            gone: false,
        })
    }
}

impl Columns {
    pub fn rows(self, items: &[Item], has_heading: bool) -> Vec<Row> {
        let heading = self.chosen(cells([
            "NAMESPACE",
            "NAME",
            "PHASE",
            "STEP",
            "NEW REVISION",
            "MESSAGE",
            "AGE",
            "IMAGES",
            "REVISION",
            "WORKLOAD",
        ]));
        let rows = items.iter().map(|item| self.row(item, Some(now())));
        has_heading.then_some(heading).into_iter().chain(rows).collect()
    }

    /// Without `now`, it holds nothing that changes with time alone.
    pub fn row(self, item: &Item, now: Option<Time>) -> Row {
        let view = &item.view;
        let message = if item.gone { String::new() } else { summary(view, now) };
        let age = now.zip(Time::parse(&item.created_at)).map(|(now, born)| age(now.since(born)));
        let texts = [
            view.namespace.clone(),
            name_of(&item.key),
            String::new(),
            step_of(view).unwrap_or_default(),
            view.share.map(share_of).unwrap_or_default(),
            if self.is_wide { message } else { text::excerpt(&message, 80) },
            age.unwrap_or_default(),
            view.images.join(","),
            view.revision.clone(),
            item.workload.clone().unwrap_or_default(),
        ];
        let mut row =
            cells(texts.each_ref().map(|it| if it.is_empty() { "-" } else { it.as_str() }));
        row[2] =
            vec![if item.gone { Tone::Faint.on("Gone") } else { tone_of(view).on(phase_of(view)) }];
        self.chosen(row)
    }

    fn chosen(self, mut row: Row) -> Row {
        row.truncate(row.len() - if self.is_wide { 0 } else { 2 });
        row.split_off((!self.has_namespace).into())
    }
}
