//! Specs and statuses of every kind with hostile values in them, at rest and in mid-release.

use std::fs;
use std::path::Path;

use super::stored::Fixture;
use super::*;
use crate::daemonset::Agent;
use crate::rollout::App;
use crate::shop::Shop;

const OURS: [&str; 10] = [
    "Canary",
    "MetricTemplate",
    "AlertProvider",
    "Rollout",
    "AnalysisTemplate",
    "AnalysisRun",
    "Experiment",
    "ExtendedDaemonSet",
    "ExtendedDaemonSetReplicaSet",
    "ExtendedDaemonsetSetting",
];
const PASSES: usize = 12;
/// What etcd takes of one object.
const LARGEST_OBJECT: usize = 1 << 20;

/// Every stored state, and every example as it is first applied.
fn corpus() -> Vec<Fixture> {
    let mut corpus = Fixture::all();
    let mut folders = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")];
    while let Some(folder) = folders.pop() {
        let mut paths: Vec<_> =
            fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let (inner, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
        folders.extend(inner);
        for file in files {
            let mut sim = Sim::default();
            let beside = [
                "../../traefik/deployment.yaml",
                "../traefik/deployment.yaml",
                "ingress.yaml",
                "../ingress.yaml",
            ]
            .map(|name| folder.join(name));
            beside
                .iter()
                .chain([&file])
                .filter_map(|path| fs::read_to_string(path).ok())
                .for_each(|yaml| _ = sim.apply(&yaml));
            if OURS.iter().any(|kind| !sim.list(kind).is_empty()) {
                corpus.push(Fixture::at_the_start(file.display().to_string(), sim.objects()));
            }
        }
    }
    corpus
}

fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
    let fields =
        value.as_object().into_iter().flatten().map(|(name, it)| (name.replace('/', "~1"), it));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, it)| (index.to_string(), it));
    fields.chain(items).for_each(|(step, inner)| pointers(inner, format!("{here}/{step}"), found));
    found.push(here);
}

/// Mostly of the same type, or decoding would stop nearly all.
fn hostile(like: &Value, dice: &mut Dice) -> Value {
    let numbers = [
        json!(0),
        json!(-1),
        json!(1),
        json!(101),
        json!(0.5),
        json!(i32::MAX),
        json!(i32::MIN),
        json!(u32::MAX),
        json!(u64::MAX),
        json!(1e308),
    ];
    let texts = [
        "",
        "0",
        "-1",
        "0s",
        "1ns",
        "8760h",
        "0%",
        "4294967295%",
        "é\0\"{{",
        "9999-12-30T22:00:00Z",
        "0001-01-01T00:00:00Z",
        "shop",
        &"𝄞".repeat(5000),
    ]
    .map(|it| json!(it));
    match like {
        _ if dice.below(6) == 0 => dice.pick(&[
            Value::Null,
            json!([]),
            json!({}),
            json!([null]),
            json!(true),
            json!(7),
            json!("7"),
        ]),
        Value::Number(_) => dice.pick(&numbers),
        Value::String(_) => dice.pick(&texts),
        Value::Bool(truth) => json!(!truth),
        Value::Array(items) => items.iter().cycle().take(dice.pick(&[0, 2, 20])).cloned().collect(),
        _ => json!({}),
    }
}

#[test]
fn no_value_makes_a_pass_panic_spin_or_outgrow_its_object() {
    let (corpus, mut refused) = (corpus(), 0);
    let seeds = seeds(0..1000);
    for seed in seeds.clone() {
        let mut dice = Dice(seed);
        let fixture = &corpus[dice.below(corpus.len())];
        let (mut objects, mut places, mut changes) =
            (json!(fixture.objects), Vec::new(), Vec::new());
        for (index, object) in objects
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .filter(|(_, it)| OURS.contains(&it["kind"].as_str().unwrap()))
        {
            for part in ["spec", "status"].into_iter().filter(|part| !object[part].is_null()) {
                pointers(&object[part], format!("/{index}/{part}"), &mut places);
            }
        }
        for _ in 0..=dice.below(3) {
            let place = dice.pick(&places);
            if let Some(value) = objects.pointer_mut(&place) {
                *value = hostile(value, &mut dice);
                changes.push(format!("{place} = {:.40}", value.to_string()));
            }
        }
        let case = format!("seed {seed}, {}, with {changes:?}", fixture.name);
        let mut sim = fixture.start(objects.as_array().unwrap());
        // The other invariants are about specs and states that make sense.
        match sim.run_until(Duration::from_secs(600), |sim| sim.passes() > PASSES) {
            Err(violation) if [0, 7].contains(&violation.invariant) => {
                panic!("{case}: {violation}")
            }
            _ => {}
        }
        assert!(
            sim.objects().iter().all(|object| object.to_string().len() < LARGEST_OBJECT),
            "{case}"
        );
        refused += usize::from(
            sim.objects().iter().any(|it| it["status"]["waitingFor"]["reason"] == "Correction"),
        );
    }
    println!("{refused} of {seeds:?} were refused");
    assert!(seeds.end - seeds.start < 100 || (1..seeds.count()).contains(&refused));
}

#[test]
fn a_list_past_its_limit_is_refused_by_name() {
    fn says<S: Subject>(strategy: &str, spec: Value) -> String {
        let mut subject = S::applied(strategy);
        let name = crate::daemonset::name(&subject.list(S::KIND)[0]);
        subject.patch(S::KIND, &name, &json!({"spec": spec}));
        subject.wait(60).unwrap();
        subject.get(S::KIND, &name)["status"]["waitingFor"]["message"]
            .as_str()
            .unwrap_or_default()
            .replace("a correction, since ", "")
    }
    let hooks =
        |count| json!({"webhooks": vec![json!({"name": "a", "url": "http://hooks/a"}); count]});
    let metrics = |count| json!({"metrics": vec![json!({"name": "request-success-rate", "thresholdRange": {"min": 99}}); count]});
    let steps =
        |count| json!({"strategy": {"canary": {"steps": vec![json!({"setWeight": 1}); count]}}});
    assert_eq!(says::<Shop>("weights", json!({"analysis": hooks(100)})), "");
    assert_eq!(
        says::<Shop>("weights", json!({"analysis": hooks(101)})),
        "spec.analysis.webhooks has 101 entries: keep it to 100"
    );
    assert_eq!(
        says::<Shop>("weights", json!({"analysis": metrics(101)})),
        "spec.analysis.metrics has 101 entries: keep it to 100"
    );
    assert_eq!(says::<App>("basic", steps(1000)), "");
    assert_eq!(
        says::<App>("basic", steps(1001)),
        "spec.strategy.canary.steps has 1001 entries: keep it to 1000"
    );
    assert_eq!(
        says::<Agent>("canary", json!({"strategy": {"canary": {"analysis": hooks(101)}}})),
        "spec.strategy.canary.analysis.webhooks has 101 entries: keep it to 100"
    );
}
