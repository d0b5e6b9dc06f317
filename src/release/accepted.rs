//! The last spec that a release was run by. Stopping it, handing it back and putting its route
//! back need that, when the object's own spec is refused or names other things.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{budget, fields, text};
use crate::object::Object;

/// A spec less its pod template, which the revisions themselves keep.
///
/// It is JSON text. As a map in a status, a new empty field such as `canary: {}` would count as no
/// change, and never be stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AcceptedSpec(String);

impl AcceptedSpec {
    pub fn of(owner: &Object) -> Self {
        let spec = owner.at("/spec").as_object().into_iter().flatten();
        let kept = spec.filter(|(field, _)| *field != "template");
        let mut kept: Value = kept.map(|(field, it)| (field.clone(), it.clone())).collect();
        kept.sort_all_objects();
        Self(fields::without_nulls(kept).to_string())
    }

    pub fn digest(&self) -> String {
        text::digest(&self.0)
    }

    /// `owner` as it would be with this spec, and with the template that it has now.
    pub fn applied_to(&self, owner: &Object) -> Object {
        let mut spec = budget::parse_stored(&self.0);
        if let Some(template) = owner.at("/spec").get("template") {
            fields::overlay(&mut spec, fields::under("template", template.clone()));
        }
        let others = owner.json().as_object().into_iter().flatten();
        let others = others.filter(|(field, _)| *field != "spec");
        let others = others.map(|(field, it)| (field.clone(), it.clone()));
        others.chain([("spec".to_owned(), spec)]).collect::<Value>().into()
    }
}
