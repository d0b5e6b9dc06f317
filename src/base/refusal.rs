use std::fmt;

use serde_json::Value;

use super::text;

/// Why an object is not acted on: the field, what is wrong with it, and the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    reason: &'static str,
    message: String,
}

impl Refusal {
    fn new(reason: &'static str, field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        // The problem quotes the user's value, whose length must not push the cure out.
        let problem = text::excerpt(&problem.to_string(), 400);
        Self { reason, message: format!("{field:.1000} {problem}: {cure}") }
    }

    pub fn invalid(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("InvalidSpec", field, problem, cure)
    }

    pub fn unsupported(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("Unsupported", field, problem, cure)
    }

    pub fn missing(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("NotFound", field, problem, cure)
    }

    pub fn forbidden(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("Forbidden", field, problem, cure)
    }

    /// Valid, and unlikely to be what was meant. Only a review of manifests reports it.
    pub fn trap(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("Trap", field, problem, cure)
    }

    /// The same, for a message that is already written.
    pub fn remark(message: &str) -> Self {
        Self { reason: "Trap", message: message.to_owned() }
    }

    /// `field` refers to an object that is not there.
    pub fn absent(field: &str, key: &impl fmt::Display) -> Self {
        let problem = format!("names {key}, which does not exist");
        Self::missing(field, problem, "create it, or correct the name")
    }

    pub fn conflict(field: &str, problem: impl fmt::Display, cure: &str) -> Self {
        Self::new("Conflict", field, problem, cure)
    }

    /// `field` leads to an object that is controlled by `controller`.
    pub fn taken(field: &str, key: &impl fmt::Display, controller: &Value, cure: &str) -> Self {
        let [kind, name] =
            ["kind", "name"].map(|part| controller[part].as_str().unwrap_or_default());
        Self::conflict(field, format!("leads to {key}, which belongs to {kind} {name}"), cure)
    }

    /// For a field of another object than the one that reports it.
    pub fn within(self, object: &impl fmt::Display) -> Self {
        Self { message: format!("{object} {}", self.message), ..self }
    }

    /// For a part of what `field` refers to.
    pub fn under(self, field: &str) -> Self {
        Self { message: format!("{field}: {}", self.message), ..self }
    }

    /// Whether it only says that something else is not there.
    pub fn is_absence(&self) -> bool {
        self.reason == "NotFound"
    }

    /// The first mistake, or else the first absence, which may end by itself and must hide nothing.
    pub fn gravest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(Self::is_absence)
    }

    /// The `reason` of the condition that reports it.
    pub fn reason(&self) -> &'static str {
        self.reason
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
