//! The hashes that Argo Rollouts 1.9 and later put in names, labels and status, byte for byte.

use serde_json::Value;

use super::{PodTemplate, go_json};
use crate::base::quantity;

/// The value of the label `rollouts-pod-template-hash`. `collisions` is `status.collisionCount`,
/// where zero is not the same as none.
pub fn pod_template(template: &PodTemplate, collisions: Option<u32>) -> String {
    let json = go_json::encode(&template.0, "PodTemplateSpec", quantity::as_go_writes);
    let salt = collisions.into_iter().flat_map(|count| u64::from(count).to_le_bytes());
    hash(json.bytes().chain(salt))
}

/// `status.currentStepHash`, from the list of steps as written, or null if there is none.
pub fn steps(steps: &Value) -> String {
    hash(go_json::encode(steps, "CanaryStep", quantity::as_go_writes).bytes())
}

/// 32-bit FNV-1a in decimal, with digits that cannot spell a word.
pub fn hash(bytes: impl Iterator<Item = u8>) -> String {
    let sum =
        bytes.fold(0x811c_9dc5_u32, |sum, byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let digits = sum.to_string();
    digits.bytes().map(|digit| char::from(b"456789bcdf"[usize::from(digit - b'0')])).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn collisions_and_steps_hash_as_upstream() {
        let empty = PodTemplate(json!({}));
        assert_eq!(pod_template(&empty, None), "658c46c486");
        assert_eq!(pod_template(&empty, Some(1)), "6746d5bbc");
        assert_eq!(steps(&json!([{"pause": {}}])), "6b9b86fbd5");
        assert_eq!(steps(&json!([{"pause": {}}, {"pause": {}}])), "79c9b9f6bf");
        assert_eq!(steps(&Value::Null), "5ffbfbbd64");
    }

    #[test]
    fn a_full_template_hashes_as_in_go() {
        let template = serde_json::from_str(include_str!("../../tests/data/full-template.json"));
        assert_eq!(pod_template(&PodTemplate(template.unwrap()), None), "5947879b8d");
    }

    #[test]
    fn mixed_steps_hash_as_in_go() {
        let list = json!([
            {"setWeight": 0},
            {"pause": {"duration": "5m"}},
            {"analysis": {"args": [{"name": "a", "value": ""}], "templates": [{"clusterScope": false, "templateName": "t"}]}},
            {"experiment": {"duration": "1h", "templates": [{"name": "a", "specRef": "canary", "weight": 5}]}},
            {"setMirrorRoute": {"match": [{"headers": {"x": {"exact": "", "regex": "a&b"}}}], "name": "m"}},
            {"plugin": {"config": {"url": "", "a": [0]}, "name": "p"}},
        ]);
        assert_eq!(steps(&list), "78545fffcb");
    }

    #[test]
    fn unknown_and_misshapen_fields_change_the_hash() {
        let pods = [
            json!({}),
            json!({"fromTheFuture": false}),
            json!({"fromTheFuture": {"a": 1}}),
            json!({"fromTheFuture": {"a": 2}}),
            json!({"containers": 7}),
            json!({"overhead": {"cpu": "lots"}}),
            json!("text"),
        ];
        let hashes =
            pods.each_ref().map(|pod| pod_template(&PodTemplate(json!({"spec": pod})), None));
        assert_eq!(std::collections::BTreeSet::from(hashes).len(), pods.len());
    }
}
