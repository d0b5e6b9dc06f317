//! Where a pod spec names ConfigMaps and Secrets.

use serde_json::Value;

use super::kind::{CONFIG_MAP, SECRET};
use super::{Key, Kind};
use crate::base::fields;

/// What a revision calls a ConfigMap or Secret, as in a Canary's `status.trackedConfigs`.
pub fn id(source: &Key) -> String {
    format!("{}/{}", source.kind.name.to_lowercase(), source.name)
}

/// The reverse of [`id`].
pub fn key(id: &str, namespace: &str) -> Key {
    let (kind, name) = id.split_once('/').unwrap_or_default();
    Key::new(if kind == "secret" { &SECRET } else { &CONFIG_MAP }, namespace, name)
}

/// One use of a ConfigMap or Secret in a pod spec.
pub struct Reference<'a> {
    pub kind: &'static Kind,
    pub name: &'a mut String,
    pub optional: bool,
}

pub fn each_reference(pod: &mut Value, visit: &mut dyn FnMut(Reference<'_>)) {
    let mut places = vec![
        (&CONFIG_MAP, vec!["volumes", "*", "configMap"], "name"),
        (&SECRET, vec!["volumes", "*", "secret"], "secretName"),
        (&CONFIG_MAP, vec!["volumes", "*", "projected", "sources", "*", "configMap"], "name"),
        (&SECRET, vec!["volumes", "*", "projected", "sources", "*", "secret"], "name"),
    ];
    for list in ["initContainers", "containers"] {
        places.extend([
            (&CONFIG_MAP, vec![list, "*", "env", "*", "valueFrom", "configMapKeyRef"], "name"),
            (&SECRET, vec![list, "*", "env", "*", "valueFrom", "secretKeyRef"], "name"),
            (&CONFIG_MAP, vec![list, "*", "envFrom", "*", "configMapRef"], "name"),
            (&SECRET, vec![list, "*", "envFrom", "*", "secretRef"], "name"),
        ]);
    }
    for (kind, path, field) in places {
        fields::each_at(pod, &path, &mut |place| {
            let optional = place["optional"] == true;
            if let Some(Value::String(name)) = place.get_mut(field) {
                visit(Reference { kind, name, optional });
            }
        });
    }
}
