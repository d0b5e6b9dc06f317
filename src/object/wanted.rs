use serde_json::{Value, json};

use super::{Key, Kind, Object};
use crate::base::fields;

/// An object that an owner manages, as this pass found it.
#[derive(Clone, Debug)]
pub struct Child {
    pub key: Key,
    pub live: Option<Object>,
}

impl Child {
    pub fn existing(kind: &'static Kind, object: &Object) -> Self {
        Self { key: Key::new(kind, object.namespace(), object.name()), live: Some(object.clone()) }
    }

    /// The live value at a JSON pointer, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        self.live.as_ref().map_or(&Value::Null, |live| live.at(pointer))
    }

    /// The child should exist and have these [`fields`].
    pub fn with(&self, order: Order, fields: Value) -> Wanted {
        Wanted {
            child: self.clone(),
            order,
            is_urgent: order == Order::Route,
            yields: false,
            fields,
            whole: json!({}),
            aim: Aim::Fields,
        }
    }

    /// The child, which exists, should have exactly this in its status subresource.
    pub fn with_status(&self, status: &Value) -> Wanted {
        let fields = fields::under("status", fields::exactly(status, self.at("/status")));
        Wanted { aim: Aim::Status, ..self.with(Order::Grow, fields) }
    }

    /// The child should not exist.
    pub fn deleted(&self) -> Wanted {
        self.removed(|live| Change::Delete { uid: live.uid().to_owned(), version: None })
    }

    /// Deletes only the version that this pass saw: the reason may be gone from a newer one.
    pub fn deleted_as_seen(&self) -> Wanted {
        self.removed(|live| Change::Delete {
            uid: live.uid().to_owned(),
            version: Some(live.resource_version().to_owned()),
        })
    }

    pub fn evicted(&self) -> Wanted {
        self.removed(|live| Change::Evict { uid: live.uid().to_owned() })
    }

    fn removed(&self, how: fn(&Object) -> Change) -> Wanted {
        Wanted { aim: Aim::Removal(how), ..self.with(Order::Shrink, json!({})) }
    }
}

/// Capacity is added before traffic moves, and removed only after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Grow,
    Route,
    Shrink,
    /// A record of the release. Nothing waits for it, and its failure shows in no status.
    Record,
}

/// The one wanted value of a child in a pass.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub child: Child,
    pub order: Order,
    /// Whether it is written at once even against a manager that keeps undoing it.
    pub is_urgent: bool,
    yields: bool,
    fields: Value,
    /// A merge patch that goes along with any change, without being compared.
    whole: Value,
    aim: Aim,
}

#[derive(Clone, Copy, Debug)]
enum Aim {
    Fields,
    Status,
    Removal(fn(&Object) -> Change),
}

/// A request to the API server, with its precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Create(Value),
    /// A merge patch that names the `resourceVersion` it was made for.
    Patch(Value),
    /// Like `Patch`, for the status subresource.
    PatchStatus(Value),
    /// Only the object with this UID, and not another of its name.
    Delete {
        uid: String,
        version: Option<String>,
    },
    /// Like `Delete` for a pod, but subject to its disruption budget.
    Evict {
        uid: String,
    },
    /// Takes the spec out of one entry of `managedFields`, in this version of the object.
    Disclaim {
        entry: usize,
        version: String,
    },
    /// A read from etcd, which fails as a write would unless the object is still at this version.
    Confirm {
        version: String,
    },
}

impl Wanted {
    /// Makes the child belong to `controller` if it has to be created. An object that was there
    /// before stays its author's, and outlives the owner.
    pub fn created_for(self, controller: &Value) -> Self {
        match self.child.live {
            Some(_) => self,
            None => self.also(&json!({"metadata": {"ownerReferences": [controller]}})),
        }
    }

    /// Lets the child outlive `owner`.
    pub fn disowned_by(self, owner: &Object) -> Self {
        let mut owners = fields::items(self.child.at("/metadata/ownerReferences")).to_vec();
        owners.retain(|reference| reference["uid"] != owner.uid());
        self.also(&json!({"metadata": {"ownerReferences": owners}}))
    }

    /// Replaces the pod template whenever the child is written. Even an empty map can have meaning
    /// there, which a comparison would miss.
    pub fn with_template(self, template: &Value) -> Self {
        let template = fields::replacement(template, self.child.at("/spec/template"));
        Self { whole: json!({"spec": {"template": template}}), ..self }
    }

    pub fn at(mut self, order: Order) -> Self {
        self.order = order;
        self
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        crate::base::budget::size(&self.fields)
    }

    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    /// For a user's object that takes no harm when its manifest is applied again.
    pub fn yielding(self) -> Self {
        Self { yields: true, ..self }
    }

    /// Helm 4 applies without force, and so fails half way on a field that `manager` has changed
    /// since. A field that belongs to nobody is no conflict.
    pub fn disclaimer(&self, manager: &str) -> Option<Change> {
        let live = self.child.live.as_ref().filter(|_| self.yields)?;
        let entries = live.list("/metadata/managedFields");
        entries.iter().find(|it| it["manager"] == "helm" && it["operation"] == "Apply")?;
        let is_ours = |it: &Value| it["manager"] == manager && !it["fieldsV1"]["f:spec"].is_null();
        let entry = entries.iter().position(is_ours)?;
        Some(Change::Disclaim { entry, version: live.resource_version().to_owned() })
    }

    pub fn also(mut self, more: &Value) -> Self {
        fields::overlay(&mut self.fields, more.clone());
        self
    }

    /// Removes the `labels` or `annotations` that `manager` set and no longer wants, and leaves
    /// the `unmanaged` ones alone once they exist.
    pub fn owning_keys(mut self, part: &str, manager: &str, unmanaged: &[String]) -> Self {
        let Some(live) = self.child.live.clone() else { return self };
        let sets = live
            .fields_set_by(manager)
            .filter_map(|set| set["f:metadata"][format!("f:{part}")].as_object());
        let ours = sets.flatten().filter_map(|(key, _)| key.strip_prefix("f:"));
        let retired: Value = ours.map(|key| (key, Value::Null)).collect();
        let wanted = std::mem::replace(
            &mut self.fields,
            fields::under("metadata", fields::under(part, retired)),
        );
        fields::overlay(&mut self.fields, wanted);
        if let Some(Value::Object(wanted)) = self.fields.pointer_mut(&format!("/metadata/{part}")) {
            wanted.retain(|key, _| {
                !unmanaged.contains(key) || live.at("/metadata")[part][key].is_null()
            });
        }
        self
    }

    /// The fields that it asks for.
    pub fn object(&self) -> Value {
        fields::without_nulls(self.fields.clone())
    }

    /// What it takes to get there, if anything.
    pub fn change(&self) -> Option<Change> {
        let Child { key, live } = &self.child;
        match self.aim {
            Aim::Fields => {}
            Aim::Status => {
                return Change::guarded_patch(&self.fields, live.as_ref()?)
                    .map(Change::PatchStatus);
            }
            Aim::Removal(remove) => {
                return live.as_ref().filter(|live| !live.is_being_deleted()).map(remove);
            }
        }
        let Some(live) = live else {
            let identity = json!({
                "apiVersion": key.kind.api_version,
                "kind": key.kind.name,
                "metadata": {"name": key.name, "namespace": key.namespace},
            });
            let object = fields::keeping(&identity, &fields::keeping(&self.whole, &self.fields));
            return Some(Change::Create(fields::without_nulls(object)));
        };
        let mut patch = Change::guarded_patch(&self.fields, live)?;
        fields::overlay(&mut patch, self.whole.clone());
        Some(Change::Patch(patch))
    }
}

impl Change {
    /// The patch that gives `live` the wanted fields, and fails if it has changed meanwhile.
    pub fn guarded_patch(wanted: &Value, live: &Object) -> Option<Value> {
        let mut patch = fields::patch(wanted, live.json())?;
        fields::overlay(&mut patch, Self::guard(live));
        Some(patch)
    }

    pub fn guard(live: &Object) -> Value {
        json!({"metadata": {"resourceVersion": live.resource_version()}})
    }

    pub fn confirming(live: &Object) -> Self {
        Self::Confirm { version: live.resource_version().to_owned() }
    }

    /// Whether it changes only who owns the object, as when a release is renamed.
    pub fn is_of_owners(&self) -> bool {
        let Self::Patch(patch) = self else { return false };
        let size = |value: &Value| value.as_object().map(serde_json::Map::len);
        let metadata = &patch["metadata"];
        (size(patch), size(metadata)) == (Some(1), Some(2))
            && metadata["ownerReferences"].is_array()
    }
}
