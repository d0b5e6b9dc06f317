//! What a release leaves in a cluster in each of its phases. These fixtures are the promise to later
//! versions: add to them, and never rewrite one.
//!
//! A fixture is a line with the time and the outcome, and then a line for each object.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::daemonset::Agent;
use crate::rollout::{App, blue_green};
use crate::shop::Shop;

const HOUR: Duration = Duration::from_secs(3600);

pub struct Fixture {
    pub name: String,
    head: Value,
    pub objects: Vec<Value>,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/stored")
}

impl Fixture {
    pub fn all() -> Vec<Self> {
        let paths: BTreeSet<PathBuf> =
            fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
        let read = |path: &PathBuf| {
            let text = fs::read_to_string(path).unwrap();
            let mut objects: Vec<Value> =
                text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            Self {
                name: path.file_stem().unwrap().to_str().unwrap().to_owned(),
                head: objects.remove(0),
                objects,
            }
        };
        paths.iter().map(read).collect()
    }

    pub fn at_the_start(name: String, objects: Vec<Value>) -> Self {
        Self { name, head: json!({"millis": 0}), objects }
    }

    /// A cluster with these in place of its objects, on which no pass has been made yet.
    pub fn start(&self, objects: &[Value]) -> Sim {
        let mut sim = Sim::default();
        sim.run_for(Duration::from_millis(self.head["millis"].as_u64().unwrap())).unwrap();
        sim.restore(objects);
        sim
    }
}

fn owner(sim: &Sim) -> Value {
    [Shop::KIND, App::KIND, Agent::KIND]
        .iter()
        .flat_map(|kind| sim.list(kind))
        .next()
        .unwrap_or_default()
}

/// Tells apart the shapes of what is stored.
fn phase(owner: &Value) -> String {
    let parts = [
        "/kind",
        "/status/phase",
        "/status/state",
        "/status/state/stage/name",
        "/status/state/stage/position/name",
        "/status/state/stage/step",
        "/status/state/stage/step/name",
        "/status/state/pausedFor",
        "/status/waitingFor/reason",
    ];
    let strategy = ["blueGreen", "canary"]
        .into_iter()
        .filter(|name| owner["spec"]["strategy"][name].is_object());
    let status = owner["status"].to_string();
    let marks = ["evidence", "Unchecked"].into_iter().filter(|mark| status.contains(mark));
    let past = ["guard", "undo"].into_iter().filter(|field| owner["status"][field].is_object());
    let named = parts.iter().filter_map(|part| owner.pointer(part)?.as_str());
    let mut words: Vec<&str> = named.chain(strategy).chain(marks).chain(past).collect();
    words.dedup();
    words.join("-").replace(' ', "")
}

/// While a webhook is being called, the wait is `Approval` exactly if a gate has said no. Some
/// fixtures have the same position under the other reason.
fn with_todays_reason(mut owner: Value) -> Value {
    let status = &mut owner["status"];
    let is_held = status["phase"].as_str().is_some_and(|it| it.starts_with("Waiting"));
    let reason = match status["waitingFor"]["message"].as_str() {
        Some("webhook gate to approve" | "the confirm-rollout gate to open") => "Checks",
        Some("the reply of rollout webhook rollout") if is_held => "Approval",
        _ => return owner,
    };
    status["waitingFor"]["reason"] = json!(reason);
    owner
}

/// What names the revision that is being released.
fn revision(sim: &Sim) -> (Value, Value, usize) {
    let status = owner(sim)["status"].take();
    (
        status["lastAppliedSpec"].clone(),
        status["currentPodHash"].clone(),
        sim.list("ExtendedDaemonSetReplicaSet").len(),
    )
}

#[test]
fn todays_code_resumes_from_each_fixture_and_starts_no_release() {
    let fixtures = Fixture::all();
    assert!(fixtures.len() > 30);
    for fixture in fixtures {
        println!("{}", fixture.name);
        let mut sim = fixture.start(&fixture.objects);
        let (before, was_at) = (revision(&sim), phase(&with_todays_reason(owner(&sim))));
        sim.run_for(Duration::ZERO).unwrap();
        let mut after = owner(&sim);
        // Before format 3 a Rollout had no stage. The rest of its phase shows that it got the right one.
        if after["kind"] == App::KIND && !fixture.name.ends_with("-v3") {
            after["status"]["state"]["stage"].take();
        }
        assert_eq!((revision(&sim), phase(&after)), (before, was_at));
        // An upgrade may add owners to what was generated, and changes nothing else in it.
        let content = |it: &Value| {
            let parts = ["/spec", "/data", "/metadata/labels", "/metadata/annotations"];
            parts.map(|part| it.pointer(part).cloned())
        };
        let is_record = |kind: &str| kind == "ControllerRevision" || owner(&sim)["kind"] == kind;
        for write in sim.writes().iter().filter(|write| !is_record(write.kind)) {
            let is_it =
                |it: &&Value| it["kind"] == write.kind && it["metadata"]["name"] == write.name;
            let stored = fixture.objects.iter().find(is_it).map(content);
            assert_eq!(Some(content(&write.object)), stored, "{} {}", write.kind, write.name);
        }
        sim.run_for(HOUR).unwrap();
        let promoted = match fixture.name.split('-').next().unwrap() {
            Shop::KIND => Shop::promoted(&sim),
            App::KIND => App::promoted(&sim),
            _ => Agent::promoted(&sim),
        };
        assert_eq!(promoted, fixture.head["promotes"]);
    }
}

#[derive(Default)]
struct Tour(BTreeMap<String, Vec<Value>>);

impl Tour {
    /// Notes each phase of the next hour, from any of which `promotes` ends up promoted.
    fn follow(&mut self, sim: &mut Sim, promotes: &str) {
        let end = sim.elapsed() + HOUR;
        let is_new = |sim: &Sim, seen: &Self| {
            !owner(sim).is_null() && !seen.0.contains_key(&phase(&owner(sim)))
        };
        while sim.run_until(end - sim.elapsed(), |sim| is_new(sim, self)).unwrap() {
            let head = json!({"millis": sim.elapsed().as_millis() as u64, "promotes": promotes});
            let mut objects = sim.objects();
            // The simulator's controllers make these again.
            objects.retain(|it| {
                it["kind"] != "EndpointSlice"
                    && it["metadata"]["ownerReferences"][0]["kind"] != "ReplicaSet"
            });
            objects
                .iter_mut()
                .for_each(|it| _ = it["metadata"].as_object_mut().unwrap().remove("managedFields"));
            self.0.insert(phase(&owner(sim)), [vec![head], objects].concat());
        }
    }

    fn releases<S: Subject>(&mut self, app: &str) {
        for strategy in S::SCRIPTED {
            let mut subject = S::applied(strategy);
            let images = ["1", "2"].map(|tag| format!("{app}:{tag}"));
            self.follow(&mut subject, &images[0]);
            subject.deploy("2");
            self.follow(&mut subject, &images[1]);
            if !["one-by-one", "by-halves"].contains(strategy) {
                subject.deploy("crash");
                self.follow(&mut subject, &images[1]);
            }
        }
    }

    fn commanded<S: Subject>(&mut self, strategy: &str, app: &str) {
        for (verb, promotes) in [("pause", 1), ("promote-full", 2)] {
            let mut subject = S::applied(strategy);
            subject.wait(60).unwrap();
            subject.deploy("2");
            subject.wait(4).unwrap();
            give(&mut subject, verb);
            self.follow(&mut subject, &format!("{app}:{promotes}"));
        }
    }

    fn guarded<S: Subject>(&mut self, strategy: &str, app: &str) {
        let mut subject = S::applied(strategy);
        subject.wait(60).unwrap();
        let guard = json!({"metadata": {"annotations": {"penstock.dev/guard": "10m"}}});
        subject.patch(S::KIND, S::NAME, &guard);
        subject.deploy("leak");
        assert!(subject.run_until(HOUR, |sim| owner(sim)["status"]["guard"].is_object()).unwrap());
        self.follow(&mut subject, &format!("{app}:1"));
    }

    fn edited_rollouts(&mut self) {
        type Edit = (fn(&mut App), &'static str);
        let edits: [Edit; 3] = [
            (|app| app.mistype(r#""duration":10"#, r#""duration":"1d""#), "shop:1"),
            (|app| app.delete("Rollout", "shop"), ""),
            (
                |app| {
                    app.manifests.strategy = blue_green(json!({"autoPromotionEnabled": true}));
                    app.sync();
                },
                "shop:2",
            ),
        ];
        for (edit, promotes) in edits {
            let mut app = <App as Subject>::applied("routed");
            app.pass(60);
            app.deploy("shop:2");
            app.pass(4);
            edit(&mut app);
            self.follow(&mut app, promotes);
        }
    }

    fn held_canaries(&mut self) {
        let initialized = |strategy| {
            let mut shop = <Shop as Subject>::applied(strategy);
            shop.pass(60);
            shop
        };
        for (gate, after) in [
            ("/confirm-rollout", 0),
            ("/confirm-traffic-increase", 0),
            ("/confirm-traffic-increase", 5),
            ("/confirm-promotion", 0),
        ] {
            let mut shop = initialized("gated");
            shop.deploy("shop:2");
            shop.pass(after);
            shop.set_reply(gate, Reply::No);
            self.follow(&mut shop, "shop:2");
        }
        let mut stranded = initialized("weights");
        stranded.deploy("shop:2");
        stranded.until_phase("Promoting");
        stranded.limit_ready_pods("shop-primary", Some(0));
        stranded.pass(200);
        stranded.limit_ready_pods("shop-primary", Some(1));
        self.follow(&mut stranded, "shop:2");

        let mut retracted = initialized("recreate");
        retracted.deploy("shop:2");
        retracted.until_phase("Finalising");
        retracted.abort();
        self.follow(&mut retracted, "shop:1");

        let mut reverting = initialized("weights");
        reverting.deploy("shop:2");
        reverting.pass(5);
        reverting.delete("Canary", "shop");
        self.follow(&mut reverting, "");
    }
}

/// With `PENSTOCK_RECORD=1`, writes those that are missing.
#[test]
fn every_phase_has_a_fixture() {
    let mut tour = Tour::default();
    tour.releases::<Shop>("shop");
    tour.releases::<App>("shop");
    tour.releases::<Agent>("agent");
    tour.held_canaries();
    tour.edited_rollouts();
    tour.commanded::<Shop>("weights", "shop");
    tour.commanded::<App>("routed", "shop");
    tour.commanded::<Agent>("canary", "agent");
    tour.guarded::<Shop>("weights", "shop");
    tour.guarded::<App>("routed", "shop");
    tour.guarded::<Agent>("judged", "agent");
    for (phase, lines) in tour.0 {
        let version = if phase.starts_with(App::KIND) { 3 } else { 2 };
        let path = folder().join(format!("{phase}-v{version}.jsonl"));
        if !path.exists() {
            assert!(
                std::env::var_os("PENSTOCK_RECORD").is_some(),
                "{phase} has no fixture: run this with PENSTOCK_RECORD=1"
            );
            fs::write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>())
                .unwrap();
        }
    }
}
