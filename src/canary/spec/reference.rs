use crate::api::flagger::CrossNamespaceRef;

/// An object that a spec names.
#[derive(Clone, Debug)]
pub struct Reference {
    /// Its path in the spec.
    pub field: String,
    pub name: String,
    /// None for the Canary's own.
    pub namespace: Option<String>,
}

impl Reference {
    pub(super) fn new(wire: &CrossNamespaceRef, field: String) -> Self {
        let namespace = wire.namespace.clone().filter(|namespace| !namespace.is_empty());
        Self { field, name: wire.name.clone(), namespace }
    }
}
