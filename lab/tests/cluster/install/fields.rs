//! Every field of upstream's CRDs is kept by ours, and none of a spec is passed over.
//!
//! A field counts as acted on if the code of its API names it, outside the wire types. What it then
//! does is for other tests to show. That a field is refused or carried is tried in the simulator.

use std::collections::BTreeSet;
use std::time::Duration;

use penstock::sim::Sim;

use super::schemas::upstream_crds;
use super::*;

/// These go to Kubernetes whole.
const CARRIED: [&str; 6] =
    ["template", "selector", "nodeSelector", "resources", "job", "trafficPolicy"];
const REFUSED_ROUTERS: [&str; 5] = ["alb", "ambassador", "apisix", "appMesh", "smi"];
const REFUSED_PROVIDERS: [&str; 8] = [
    "cloudWatch",
    "graphite",
    "influxdb",
    "kayenta",
    "newRelic",
    "plugin",
    "skywalking",
    "wavefront",
];
const REFUSED_METHODS: [&str; 2] = ["oauth2", "sigv4"];
/// The first is for CloudWatch alone, which is refused. The second has only one possible value.
const WITHOUT_MEANING: [&str; 2] =
    ["MetricTemplate.spec.provider.region", "ExtendedDaemonsetSetting.spec.reference.apiVersion"];

/// Each field's path, and whether our schema keeps it.
fn walk(theirs: &Value, ours: &Value, is_open: bool, path: &str, found: &mut Vec<(String, bool)>) {
    let is_open = is_open || ours["x-kubernetes-preserve-unknown-fields"] == true;
    for (name, inner) in theirs["properties"].as_object().into_iter().flatten() {
        let (path, kept) = (format!("{path}.{name}"), &ours["properties"][name]);
        found.push((path.clone(), is_open || !kept.is_null()));
        // Pruning starts again below a field that the schema describes.
        walk(inner, kept, is_open && kept.is_null(), &path, found);
    }
    for part in
        ["items", "additionalProperties"].into_iter().filter(|part| theirs[part].is_object())
    {
        walk(&theirs[part], &ours[part], is_open && ours[part].is_null(), path, found);
    }
}

/// In lower case and without underscores, as a field is named both on the wire and in Rust.
fn words(folder: &Path, found: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("tests") && !path.ends_with("tests.rs"))
    {
        if path.is_dir() {
            words(&path, found);
        } else {
            let text = fs::read_to_string(path).unwrap().replace('_', "").to_lowercase();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            found.extend(
                code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric())).map(str::to_owned),
            );
        }
    }
}

#[test]
fn each_is_kept_and_is_acted_on_or_refused() {
    let Some(upstream) = upstream_crds() else { return };
    let (ours, mut counts, mut faults) = (objects(&read("crds/penstock.yaml")), [0; 3], Vec::new());
    for theirs in &upstream {
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        let ours =
            ours.iter().find(|crd| crd["metadata"]["name"] == theirs["metadata"]["name"]).unwrap();
        let (mut fields, mut named) = (Vec::new(), BTreeSet::new());
        for part in ["spec", "status"] {
            let path = format!("{}.{part}", theirs["spec"]["names"]["kind"].as_str().unwrap());
            walk(
                &schema(theirs)["properties"][part],
                &schema(ours)["properties"][part],
                false,
                &path,
                &mut fields,
            );
        }
        let modules: &[&str] = match theirs["spec"]["group"].as_str().unwrap() {
            "flagger.app" => &["kinds/canary", "routers", "analysis", "providers", "notifiers"],
            "argoproj.io" => &[
                "kinds/rollout",
                "kinds/analysis_run",
                "kinds/experiment",
                "routers",
                "analysis",
                "providers",
            ],
            _ => &["kinds/daemonset"],
        };
        modules.iter().for_each(|module| words(&repository().join("src").join(module), &mut named));
        for (path, is_kept) in fields {
            let steps: Vec<&str> = path.split('.').collect();
            let is_under = |parent: &str, names: &[&str]| {
                steps.windows(2).any(|pair| pair[0] == parent && names.contains(&pair[1]))
            };
            let is_refused = is_under("trafficRouting", &REFUSED_ROUTERS)
                || is_under("provider", &REFUSED_PROVIDERS)
                || is_under("authentication", &REFUSED_METHODS);
            let is_carried = steps[..steps.len() - 1].iter().any(|step| CARRIED.contains(step));
            let is_named = named.contains(&steps[steps.len() - 1].to_lowercase())
                || WITHOUT_MEANING.contains(&path.as_str());
            let is_used = steps[1] == "status" || is_refused || is_carried || is_named;
            counts[if is_refused { 2 } else { usize::from(is_carried) }] += 1;
            faults.extend(
                (!is_kept || !is_used).then(|| {
                    format!("{path} is {}", if is_kept { "passed over" } else { "dropped" })
                }),
            );
        }
    }
    println!("fields that are named, carried and refused: {counts:?}");
    assert!(faults.is_empty() && counts.iter().all(|count| *count > 100), "{faults:#?}");
}

fn settled(manifests: &[Value]) -> Sim {
    let mut sim = Sim::default();
    manifests.iter().for_each(|manifest| sim.apply(&manifest.to_string()).unwrap());
    sim.run_for(Duration::from_secs(30)).unwrap();
    sim
}

#[test]
fn those_that_are_not_built_are_refused_by_name() {
    let is_refused = |name: &str, manifests: &[Value]| {
        let status = settled(manifests).get("Rollout", "shop")["status"].take();
        assert!(
            status["waitingFor"]["reason"] == "Correction"
                && status["message"].to_string().contains(name),
            "{name}: {status:#}"
        );
    };
    for name in REFUSED_ROUTERS {
        let mut manifests = objects(&read("examples/rollouts/traefik.yaml"));
        manifests[0]["spec"]["strategy"]["canary"]["trafficRouting"][name] = json!({"name": "a"});
        is_refused(name, &manifests);
    }
    let signed = |method: &str| json!({"prometheus": {"address": "http://a", "query": "up", "authentication": {method: {"region": "a"}}}});
    for (name, provider) in REFUSED_PROVIDERS
        .map(|name| (name, json!({name: {}})))
        .into_iter()
        .chain(REFUSED_METHODS.map(|name| (name, signed(name))))
    {
        let mut template = judge();
        template["spec"]["metrics"][0]["provider"] = provider;
        is_refused(name, &[template, rollout("shop", json!([judged()]))]);
    }
}

#[test]
fn a_traffic_policy_is_carried_whole() {
    let policy = json!({"connectionPool": {"http": {"maxRetries": 7}}, "outlierDetection": {"minHealthPercent": 7}, "tls": {"sni": "a"}});
    let canary = crate::shop::canary(
        "shop",
        &[json!({"provider": "istio", "service": {"trafficPolicy": policy}})],
    );
    assert_eq!(
        settled(&[abrupt_pods(), canary]).get("DestinationRule", "shop-primary")["spec"]["trafficPolicy"],
        policy
    );
}
