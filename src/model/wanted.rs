use serde_json::{Value, json};

use super::{Key, Object, fields};

/// An object that an owner manages, as this pass found it.
#[derive(Clone, Debug)]
pub struct Child {
    pub key: Key,
    pub live: Option<Object>,
}

impl Child {
    /// The live value at a JSON pointer, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        self.live.as_ref().map_or(&Value::Null, |live| live.at(pointer))
    }

    /// The child should exist and have these [`fields`].
    pub fn with(&self, order: Order, fields: Value) -> Wanted {
        Wanted { child: self.clone(), order, fields }
    }
}

/// Capacity is added before traffic moves, and removed only after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Grow,
    Route,
    Shrink,
}

/// The one wanted value of a child in a pass.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub child: Child,
    pub order: Order,
    fields: Value,
}

/// A request to the API server, with its precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Create(Value),
    /// A merge patch that names the `resourceVersion` it was made for.
    Patch(Value),
    /// The same, for the status subresource.
    PatchStatus(Value),
}

impl Wanted {
    /// Makes the child belong to `controller` if it has to be created. An object that was there
    /// before stays its author's, and outlives the owner.
    pub fn created_for(mut self, controller: &Value) -> Self {
        if self.child.live.is_none() {
            let owned = json!({"metadata": {"ownerReferences": [controller]}});
            self.fields = fields::keeping(&owned, &self.fields);
        }
        self
    }

    /// What it takes to get there, if anything.
    pub fn change(&self) -> Option<Change> {
        let Child { key, live } = &self.child;
        let Some(live) = live else {
            let identity = json!({
                "apiVersion": key.kind.api_version,
                "kind": key.kind.name,
                "metadata": {"name": key.name, "namespace": key.namespace},
            });
            let object = fields::keeping(&identity, &self.fields);
            return Some(Change::Create(fields::without_nulls(&object)));
        };
        Change::guarded_patch(&self.fields, live).map(Change::Patch)
    }
}

impl Change {
    /// The patch that gives `live` the wanted fields, and fails if it has changed meanwhile.
    pub fn guarded_patch(wanted: &Value, live: &Object) -> Option<Value> {
        let guard = json!({"metadata": {"resourceVersion": live.resource_version()}});
        fields::patch(wanted, live.json()).map(|patch| fields::keeping(&guard, &patch))
    }
}
