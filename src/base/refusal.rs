//! Why an object is not acted on. It stays in parts, so that `penstock check` can find its line.

use std::fmt;

use serde_json::Value;

use super::text;

/// The `reason` of the condition that reports a refusal. `docs/how-to/runbook.md` has each.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantNames,
)]
pub enum RefusalReason {
    /// A value is malformed, or at odds with another.
    InvalidSpec,
    /// Upstream can do it, and Penstock cannot.
    Unsupported,
    /// Something else is not there. That may end by itself.
    NotFound,
    /// The operator, or this namespace, may not read what is referred to.
    Forbidden,
    /// Another controller has the object, or the object is of the wrong sort.
    Conflict,
    /// Valid, and unlikely to be what was meant. Only a review of manifests reports it.
    Trap,
}

/// An object as messages name it: `Deployment shop.default`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectName {
    pub kind: &'static str,
    /// Empty for an object of the whole cluster.
    pub namespace: String,
    pub name: String,
}

/// One step of the way from the object that reports a refusal to the thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Field(String),
    Object(ObjectName),
    /// In words, such as a kind that cannot be read.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    reason: RefusalReason,
    path: Vec<Place>,
    problem: String,
    /// Empty for a remark.
    cure: String,
    /// The object that `problem` ends by naming, if what is wrong is that it does not exist.
    absent: Option<Box<ObjectName>>,
}

impl Refusal {
    fn new(reason: RefusalReason, place: Place, problem: impl fmt::Display, cure: &str) -> Self {
        // The problem quotes the user's value, whose length must not push the cure out.
        let problem = text::excerpt(&problem.to_string(), 400);
        Self { reason, path: vec![place], problem, cure: cure.to_owned(), absent: None }
    }

    pub fn invalid(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::InvalidSpec, Place::field(field), problem, cure)
    }

    pub fn unsupported(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::Unsupported, Place::field(field), problem, cure)
    }

    pub fn missing(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::NotFound, Place::field(field), problem, cure)
    }

    pub fn forbidden(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::Forbidden, Place::field(field), problem, cure)
    }

    pub fn conflict(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::Conflict, Place::field(field), problem, cure)
    }

    pub fn trap(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new(RefusalReason::Trap, Place::field(field), problem, cure)
    }

    /// A trap that needs no cure, such as a field that has no effect.
    pub fn remark(field: &str, problem: impl fmt::Display) -> Self {
        Self::trap(field, problem, "")
    }

    /// About another object as a whole.
    pub fn of_object(
        reason: RefusalReason,
        object: impl Into<ObjectName>,
        problem: impl fmt::Display,
        cure: &str,
    ) -> Self {
        Self::new(reason, Place::Object(object.into()), problem, cure)
    }

    /// About something that is neither a field nor an object.
    pub fn about(
        reason: RefusalReason,
        what: impl fmt::Display,
        problem: &str,
        cure: &str,
    ) -> Self {
        Self::new(reason, Place::Other(what.to_string()), problem, cure)
    }

    /// `field` names an object that is not there.
    pub fn absent(field: &str, object: impl Into<ObjectName>) -> Self {
        Self::leads_to_absent(field, "names", object, "create it, or correct the name")
    }

    /// The same, where the words of `how` lead from the field to the object.
    pub fn leads_to_absent(
        field: &str,
        how: &str,
        object: impl Into<ObjectName>,
        cure: &str,
    ) -> Self {
        let object = object.into();
        let refusal = Self::missing(field, format!("{how} {object}"), cure);
        Self { absent: Some(object.into()), ..refusal }
    }

    /// `field` leads to an object that is controlled by `controller`.
    pub fn taken(field: &str, key: &impl fmt::Display, controller: &Value, cure: &str) -> Self {
        let [kind, name] =
            ["kind", "name"].map(|part| controller[part].as_str().unwrap_or_default());
        Self::conflict(field, format!("leads to {key}, which belongs to {kind} {name}"), cure)
    }

    /// Says whose field it is about, when that is not the object that reports it.
    pub fn within(mut self, object: impl Into<ObjectName>) -> Self {
        if matches!(self.path.first(), Some(Place::Field(_))) {
            self.path.insert(0, Place::Object(object.into()));
        }
        self
    }

    /// For a part of what `field` refers to.
    pub fn under(mut self, field: &str) -> Self {
        self.path.insert(0, Place::field(field));
        self
    }

    /// Whether it only says that something else is not there.
    pub fn is_absence(&self) -> bool {
        self.reason == RefusalReason::NotFound
    }

    /// The first mistake, or else the first absence, which may end by itself and must hide nothing.
    pub fn gravest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(Self::is_absence)
    }

    pub fn reason(&self) -> RefusalReason {
        self.reason
    }

    /// The other object at which it begins, and the refusal as that object would report it.
    pub fn in_other_object(&self) -> Option<(&ObjectName, Self)> {
        let [Place::Object(object), rest @ ..] = &self.path[..] else { return None };
        Some((object, Self { path: rest.to_vec(), ..self.clone() }))
    }

    /// The field at which it begins.
    pub fn field(&self) -> Option<&str> {
        match self.path.first()? {
            Place::Field(field) if !field.is_empty() => Some(field),
            _ => None,
        }
    }

    pub fn absent_object(&self) -> Option<&ObjectName> {
        self.absent.as_deref()
    }

    /// What is wrong and where, up to the name of an absent object.
    pub fn statement(&self) -> String {
        let mut words = String::new();
        for (index, place) in self.path.iter().enumerate() {
            let leads_on = index + 1 < self.path.len();
            words += &match place {
                Place::Field(field) if field.is_empty() => continue,
                Place::Field(field) if leads_on => format!("{field}: "),
                Place::Field(text) | Place::Other(text) => format!("{text} "),
                Place::Object(object) => format!("{object} "),
            };
        }
        words + &self.problem
    }
}

impl Place {
    fn field(path: &str) -> Self {
        Self::Field(format!("{path:.1000}"))
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.namespace.is_empty() { "" } else { "." };
        write!(f, "{} {:.1000}{dot}{:.1000}", self.kind, self.name, self.namespace)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let absence = if self.absent.is_some() { ", which does not exist" } else { "" };
        let colon = if self.cure.is_empty() { "" } else { ": " };
        write!(f, "{}{absence}{colon}{}", self.statement(), self.cure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &'static str) -> ObjectName {
        ObjectName { kind, namespace: "shop".to_owned(), name: "a b".to_owned() }
    }

    #[test]
    fn it_keeps_its_parts_whatever_the_users_words_are() {
        let refusal = Refusal::absent("spec.args[x: y]", object("Secret")).within(object("Job"));
        let (holder, inner) = refusal.in_other_object().unwrap();
        assert_eq!((holder, inner.field()), (&object("Job"), Some("spec.args[x: y]")));
        assert_eq!(inner.absent_object(), Some(&object("Secret")));
        assert_eq!(
            refusal.under("spec.steps[0]").to_string(),
            "spec.steps[0]: Job a b.shop spec.args[x: y] names Secret a b.shop, which does not exist: create it, or correct the name"
        );
    }

    #[test]
    fn one_about_a_further_object_stays_about_that() {
        let refusal =
            Refusal::of_object(RefusalReason::NotFound, object("Secret"), "is empty", "x");
        assert_eq!(refusal.clone().within(object("Job")), refusal);
    }
}
