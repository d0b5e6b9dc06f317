//! What the CRDs refuse at apply time.

use super::*;
use crate::shop::canary;

#[tokio::test]
async fn obvious_mistakes_are_refused_by_field() {
    let ns = Namespace::new("schemas").await;
    let changed = |mut object: Value, spec: Value| {
        merge(&mut object["spec"], &spec);
        object
    };
    let hook = json!({"name": "a", "url": "http://a", "type": "confirm"});
    for (object, field) in [
        (canary("a", &[json!({"targetRef": {"kind": "Deploymnet"}})]), "spec.targetRef.kind"),
        (canary("a", &[json!({"analysis": {"interval": "60"}})]), "spec.analysis.interval"),
        (canary("a", &[json!({"analysis": {"stepWeight": "ten"}})]), "stepWeight"),
        (canary("a", &[json!({"analysis": {"webhooks": [hook]}})]), "webhooks[0].type"),
        (changed(rollout("a", json!([])), json!({"strategy": {"blueGreen": {}}})), "activeService"),
        (
            changed(
                rollout("a", json!([])),
                json!({"template": {"spec": {"containers": [{"image": "a"}]}}}),
            ),
            "containers[0].name",
        ),
        (changed(judge(), json!({"metrics": [{"name": "a"}]})), "metrics[0].provider"),
        (agent(&ns, json!({"validationMode": "never"})), "validationMode"),
        (changed(agent(&ns, json!({})), json!({"template": null})), "spec.template"),
    ] {
        let refusal = format!("{:#}", ns.try_apply(&object).await.unwrap_err());
        assert!(refusal.contains(field), "{refusal}");
    }
}

#[tokio::test]
async fn a_pod_template_keeps_fields_that_are_newer_than_this_build() {
    let ns = Namespace::new("future").await;
    let mut object = rollout("a", json!([]));
    object["spec"]["template"]["spec"]["future"] = json!({"a": 1});
    object["spec"]["template"]["spec"]["containers"][0]["future"] = json!(true);
    assert_eq!(ns.apply(&object).await["spec"]["template"], object["spec"]["template"]);
}

/// Each rule of `ours` that `theirs` does not have too.
fn stricter(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let is_within = |few: &Value, many: &Value| list(few).iter().all(|it| list(many).contains(it));
    let broken = [
        ("required", !is_within(&ours["required"], &theirs["required"])),
        (
            "enum",
            ours["enum"].is_array()
                && !(theirs["enum"].is_array() && is_within(&theirs["enum"], &ours["enum"])),
        ),
        // Our one pattern is this, widened.
        ("pattern", ours["pattern"].is_string() && theirs["pattern"] != "^[0-9]+(m|s)"),
        (
            "minimum",
            ours["minimum"].is_number() && ours["minimum"].as_f64() > theirs["minimum"].as_f64(),
        ),
        ("type", ours["type"].is_string() && ours["type"] != theirs["type"]),
    ];
    let mut found: Vec<String> =
        broken.iter().filter(|(_, is)| *is).map(|(rule, _)| format!("{path}: {rule}")).collect();
    for (name, inner) in theirs["properties"].as_object().into_iter().flatten() {
        found.extend(stricter(&ours["properties"][name], inner, &format!("{path}.{name}")));
    }
    found.extend(
        theirs
            .get("items")
            .into_iter()
            .flat_map(|item| stricter(&ours["items"], item, &format!("{path}[]"))),
    );
    found
}

fn is_our_own(crd: &Value) -> bool {
    crd["spec"]["group"] == "penstock.dev"
}

pub fn upstream_crds() -> Vec<Value> {
    let upstream = env::var_os("PENSTOCK_UPSTREAM").expect("set PENSTOCK_UPSTREAM");
    let files =
        fs::read_dir(Path::new(&upstream).join("crds")).unwrap().map(|entry| entry.unwrap().path());
    // They are megabytes of YAML, which kubectl reads faster than a debug build does.
    let json = |file: PathBuf| {
        run(&format!(
            "kubectl create --dry-run=client --validate=false -o json -f {}",
            file.display()
        ))
        .unwrap()
    };
    let parse = |text: String| {
        serde_json::Deserializer::from_str(&text)
            .into_iter()
            .map(Result::unwrap)
            .collect::<Vec<Value>>()
    };
    files.map(json).flat_map(parse).collect()
}

#[test]
#[ignore = "needs PENSTOCK_UPSTREAM"]
fn no_rule_refuses_what_upstreams_crds_accept() {
    let spec = |crd: &Value| {
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
    };
    let ours = objects(&read("crds/penstock.yaml"));
    assert!(stricter(&spec(&ours[0]), &json!({"type": "object"}), "") == [": required"]);
    let theirs = upstream_crds();
    for crd in ours.iter().filter(|crd| !is_our_own(crd)) {
        let name = crd["metadata"]["name"].as_str().unwrap();
        let theirs = theirs.iter().find(|it| it["metadata"]["name"] == name).unwrap();
        assert_eq!(stricter(&spec(crd), &spec(theirs), name), [""; 0]);
    }
}

fn undescribed(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (name, inner) in ours["properties"].as_object().into_iter().flatten() {
        let (known, path) = (&theirs["properties"][name], format!("{path}.{name}"));
        let is_added = known.is_null() && theirs["x-kubernetes-preserve-unknown-fields"] != true;
        found.extend((is_added && inner["description"].is_null()).then(|| path.clone()));
        found.extend(undescribed(inner, known, &path));
    }
    found.extend(
        ours.get("items").into_iter().flat_map(|it| undescribed(it, &theirs["items"], path)),
    );
    found
}

#[test]
#[ignore = "needs PENSTOCK_UPSTREAM"]
fn each_field_that_upstreams_crds_lack_has_a_description() {
    let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
    let theirs = upstream_crds();
    // Our own kinds have nothing from upstream but the usual shape of a condition.
    let canary = schema(theirs.iter().find(|it| it["spec"]["names"]["kind"] == "Canary").unwrap());
    let conditions = &canary["properties"]["status"]["properties"]["conditions"];
    let usual = json!({"properties": {"status": {"properties": {"conditions": conditions}}}});
    for crd in objects(&read("crds/penstock.yaml")) {
        let theirs = theirs.iter().find(|it| it["metadata"]["name"] == crd["metadata"]["name"]);
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        let known = if is_our_own(&crd) { usual.clone() } else { schema(theirs.unwrap()) };
        let mut found = undescribed(&schema(&crd), &known, kind);
        found.retain(|path| *path != format!("{kind}.status"));
        assert_eq!(found, [""; 0]);
    }
}
