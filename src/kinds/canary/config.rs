//! The ConfigMaps and Secrets that a pod template uses.

use serde_json::json;

use crate::base::text;
use crate::object::references::each_reference;
pub use crate::object::references::{id, key};
use crate::object::{Child, Key, Object};

/// A ConfigMap or Secret that is part of the revision, and the primary's copy of it.
pub struct Config {
    pub source: Object,
    pub copy: Child,
}

impl Config {
    pub fn id(&self) -> String {
        id(&Key { name: self.source.name().to_owned(), ..self.copy.key.clone() })
    }
}

/// A copy that a promotion overwrites, and where its promoted values are kept meanwhile.
pub struct Backup {
    pub copy: Child,
    pub backup: Child,
}

/// The ConfigMaps and Secrets that a workload's pods use.
pub fn used_by(workload: &Object, namespace: &str) -> Vec<Key> {
    let mut keys = Vec::new();
    each_reference(&mut workload.at("/spec/template/spec").clone(), &mut |reference| {
        keys.push(Key::new(reference.kind, namespace, reference.name));
    });
    keys
}

/// Flagger's recipe, which hashes Go's JSON of `data`, extended to `binaryData` where there is any.
pub fn checksum(config: &Object) -> String {
    let sorted = |pointer: &str| match config.labels_at(pointer) {
        entries if entries.is_empty() => None,
        entries => Some(json!(entries).to_string()),
    };
    let mut json = sorted("/data").unwrap_or_else(|| "null".to_owned());
    for escaped in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(escaped, &format!("\\u{:04x}", u32::from(escaped)));
    }
    text::digest(&(json + &sorted("/binaryData").unwrap_or_default()))
}

/// Other types of Secret hold credentials that are issued and renewed, not released.
pub fn is_tracked(config: &Object) -> bool {
    let types =
        ["", "Opaque", "kubernetes.io/basic-auth", "kubernetes.io/ssh-auth", "kubernetes.io/tls"];
    let opted_out = config
        .annotation("flagger.app/config-tracking")
        .is_some_and(|value| value.starts_with("disable"));
    types.contains(&config.text("/type")) && !opted_out
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn checksums_are_flaggers_until_there_is_binary_data() {
        let of = |config: Value| checksum(&config.into());
        assert_eq!(of(json!({})), "74234e98afe7498f");
        let data = json!({"b": "<&>", "a": "1"});
        assert_eq!(
            of(json!({"data": data})),
            text::digest(r#"{"a":"1","b":"\u003c\u0026\u003e"}"#)
        );
        assert_ne!(
            of(json!({"data": data})),
            of(json!({"data": data, "binaryData": {"c": "AA=="}}))
        );
    }
}
