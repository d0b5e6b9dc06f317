//! What the commands that change a pod template share.

use std::error::Error;

use serde_json::Value;

use super::{Target, name_of};
use crate::kinds::TemplatePlace;
use crate::object::{Object, Unread};
use crate::release::overview::{Hold, Outcome, Overview};

impl Target {
    pub(super) fn template(&self) -> Result<TemplatePlace, String> {
        (self.release.template)(&self.found).map_err(|why| format!("{}: {why}", self.name()))
    }

    /// From the newest copy of the release that is at hand, which `holder` may be.
    pub(super) fn stored_view(&self, holder: &Object) -> Overview {
        let owner = if holder.uid() == self.found.uid() { holder } else { &self.found };
        (self.release.overview)(owner, &Unread).unwrap_or_default()
    }

    /// What a new template leads to, in lines.
    pub(super) fn outlook(&self, view: &Overview) -> Vec<String> {
        let (name, flags) = (self.name(), &self.flags);
        let is_underway = view.outcome == Outcome::Underway;
        let instead = if is_underway { ", in place of any that is under way" } else { "" };
        let obstacle = match (&view.outcome, &view.held_by) {
            (Outcome::Refused(cause), _) => Some(format!("Its spec is refused: {cause}")),
            (_, Some(Hold::Field(field))) => Some(format!("spec.{field} holds it.")),
            (_, Some(Hold::Annotation(key))) => Some(format!("The annotation {key} holds it.")),
            _ => None,
        };
        let release = format!("It goes out as a release of {name}{instead}.");
        let follow = format!("To follow it: penstock status {name}{flags} --watch");
        [release].into_iter().chain(obstacle).chain([follow]).collect()
    }
}

/// A patch of a template that is not there would make half of one.
pub fn template_in<'a>(
    holder: &'a Object,
    place: &TemplatePlace,
) -> Result<&'a Value, Box<dyn Error>> {
    let template = holder.at(place.pointer);
    match template["spec"]["containers"].is_array() {
        true => Ok(template),
        false => Err(format!("{} has no pod template", name_of(&place.key)).into()),
    }
}
