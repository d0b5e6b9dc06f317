//! What the operator would write to an object's family at once, found without writing it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Driver, Served, Write};
use crate::base::{Time, fields};
use crate::object::summary::Summary;
use crate::object::{Change, Cluster, Event, Key, Kind, Object, Outlines, Unreadable};

/// Each write starts another pass. With no time passing and no pod moving, that soon ends.
const MOST_PASSES: usize = 8;

pub struct Rehearsal {
    pub key: Key,
    pub before: Object,
    pub after: Object,
    /// The writes to other objects, and to this one outside its status.
    pub writes: Vec<Rehearsed>,
    pub events: Vec<Event>,
}

pub struct Rehearsed {
    pub key: Key,
    pub change: Change,
    /// The object before the write. Null if it is new, or is known only by its summary.
    pub before: Object,
}

impl Rehearsal {
    /// None while a cache is still filling.
    pub fn of(
        machine: &dyn Served,
        owner: &Object,
        cluster: &dyn Cluster,
        now: Time,
    ) -> Option<Self> {
        let key = Key::new(machine.kind(), owner.namespace(), owner.name());
        let mut rehearsal = Self {
            key,
            before: owner.clone(),
            after: owner.clone(),
            writes: Vec::new(),
            events: Vec::new(),
        };
        let (mut stage, mut driver) =
            (Stage { cluster, written: BTreeMap::new() }, Driver::default());
        for _ in 0..MOST_PASSES {
            driver.hurry(now);
            let mut plan = machine.plan(&driver, &rehearsal.after, &stage, now);
            if plan.decided.is_none() && plan.failure.is_none() {
                return None;
            }
            let was_idle = plan.next().is_none();
            while let Some(write) = plan.next().cloned() {
                let is_status = plan.queue.front().is_some_and(|(order, _)| order.is_none());
                let before = stage.carry_out(&write);
                // Pods are read as summaries, which do not show what has been done here.
                if !is_status
                    && !matches!(write.change, Change::Confirm { .. })
                    && !rehearsal
                        .writes
                        .iter()
                        .any(|it| it.key == write.key && it.change == write.change)
                {
                    rehearsal.writes.push(Rehearsed {
                        key: write.key,
                        change: write.change,
                        before,
                    });
                }
                plan.report(Ok(String::new()));
            }
            rehearsal.events.extend(driver.finish(plan, now).events);
            match stage.get(&rehearsal.key) {
                Ok(Some(owner)) if !was_idle => rehearsal.after = owner,
                _ => break,
            }
        }
        Some(rehearsal)
    }
}

/// The cluster, with the rehearsal's writes on top.
struct Stage<'a> {
    cluster: &'a dyn Cluster,
    written: BTreeMap<Key, Option<Object>>,
}

impl Stage<'_> {
    /// Returns the object as it was.
    fn carry_out(&mut self, write: &Write) -> Object {
        let live =
            if write.key.kind.is_summarised() { None } else { self.get(&write.key).ok().flatten() };
        let before = live.unwrap_or_else(|| Value::Null.into());
        let after = match &write.change {
            Change::Create(object) => {
                Some(fields::keeping(&json!({"metadata": {"uid": write.key.to_string()}}), object))
            }
            Change::Patch(patch) | Change::PatchStatus(patch) => {
                Some(fields::without_nulls(fields::keeping(patch, before.json())))
            }
            Change::Delete { .. } | Change::Evict { .. } => None,
            Change::Disclaim { entry, .. } => Some(before.without_claim_on_spec(*entry)),
            Change::Confirm { .. } => return before,
        };
        self.written.insert(write.key.clone(), after.map(Object::from));
        before
    }
}

impl Cluster for Stage<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        self.cluster.outlines(kind, namespace)
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        self.written.get(key).map_or_else(|| self.cluster.get(key), |written| Ok(written.clone()))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        let mut objects = self.cluster.related(kind, namespace, value)?;
        objects
            .retain(|object| !self.written.contains_key(&Key::new(kind, namespace, object.name())));
        let written =
            self.written.iter().filter(|(key, _)| key.kind == kind && key.namespace == namespace);
        let is_related = |object: &Object| kind.files(object, value);
        objects.extend(written.filter_map(|(_, object)| object.clone().filter(is_related)));
        Ok(objects)
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        self.cluster.summaries(kind, namespace, value)
    }
}
