//! Holds the diagrams of `docs/design/states.md` to the code, and the kinds to the same milestones.

use std::cell::RefCell;
use std::collections::BTreeSet;

use penstock::sim::Milestone::{Failed, Promoted, Started};

use super::*;
use crate::daemonset::Agent;
use crate::rollout::App;
use crate::shop::Shop;

type Arrows = BTreeSet<(String, String)>;

fn drawn(kind: &str) -> Arrows {
    let page = include_str!("../../../docs/design/states.md");
    let (_, rest) = page.split_once(&format!("## {kind}\n")).unwrap();
    let lines = rest.split("```").nth(1).unwrap().lines();
    let arrows = lines.filter_map(|line| line.split(':').next()?.trim().split_once(" --> "));
    arrows.map(|(from, to)| (from.to_owned(), to.to_owned())).collect()
}

/// The variants of an enum in a source file.
fn variants<'a>(source: &'a str, name: &str) -> BTreeSet<&'a str> {
    let (_, rest) = source.split_once(&format!("pub enum {name} {{")).unwrap();
    let lines = rest.split("\n}").next().unwrap().lines().filter_map(|it| it.strip_prefix("    "));
    let words = lines.filter_map(|line| line.split(|c: char| !c.is_alphanumeric()).next());
    words.filter(|word| !word.is_empty()).collect()
}

fn stage(owner: &Value) -> String {
    let status = &owner["status"];
    let trial = status["record"]["canary"].as_object().and_then(|it| it.keys().next());
    let stored = [&status["state"]["stage"]["name"], &status["record"]["update"]["name"]];
    let name = trial.map(String::as_str).or(stored.into_iter().find_map(Value::as_str));
    name.unwrap_or("[*]").to_owned()
}

/// Runs one script on each strategy, and notes each change of the stored stage.
struct Walk<S> {
    subject: S,
    arrows: Arrows,
}

impl<S: Subject> Walk<S> {
    fn run(&mut self, seconds: u64) {
        self.until(seconds, "");
    }

    /// Whether it came to that stage in time.
    fn until(&mut self, seconds: u64, goal: &str) -> bool {
        let stage_in = |sim: &Sim| stage(&sim.get(S::KIND, S::NAME));
        let (last, arrows) =
            (RefCell::new(stage_in(&self.subject)), RefCell::new(&mut self.arrows));
        let note = |sim: &Sim| {
            let (before, now) = (last.replace(stage_in(sim)), stage_in(sim));
            arrows.borrow_mut().extend((before != now).then(|| (before, now.clone())));
            now == goal
        };
        self.subject.run_until(Duration::from_secs(seconds), note).unwrap()
    }
}

/// A first deployment, a good release, a bad one, a retry of that, and what `more` does.
fn walked<S: Subject>(strategies: &[&str], more: fn(&mut Walk<S>)) -> Arrows {
    let mut arrows = Arrows::new();
    for strategy in strategies {
        let mut walk = Walk { subject: S::applied(strategy), arrows };
        walk.run(HOUR);
        walk.subject.deploy("2");
        walk.run(HOUR);
        let mut other = Walk { subject: walk.subject.clone(), arrows: walk.arrows };
        more(&mut other);
        walk.arrows = other.arrows;
        walk.subject.deploy("3");
        walk.run(2);
        for verb in ["abort", "retry"] {
            give(&mut walk.subject, verb);
            walk.run(HOUR);
        }
        let marked = walk.subject.events().iter().filter_map(|event| event.milestone);
        let marked: Vec<_> = marked.filter(|it| [Started, Promoted, Failed].contains(it)).collect();
        assert!(
            marked.windows(4).any(|it| it == [Started, Promoted, Started, Failed]),
            "{strategy}: {marked:?}"
        );
        arrows = walk.arrows;
    }
    arrows
}

const HOUR: u64 = 3600;

#[track_caller]
fn assert_is_drawn(kind: &str, walked: Arrows, stages: BTreeSet<&str>) {
    let drawn = drawn(kind);
    let differences: Vec<_> = walked.symmetric_difference(&drawn).collect();
    assert!(differences.is_empty(), "only taken, or only drawn: {differences:?}");
    let ends = drawn.iter().map(|(_, to)| to.as_str()).filter(|it| *it != "[*]");
    assert_eq!(ends.collect::<BTreeSet<_>>(), stages);
}

#[test]
fn a_canarys_diagram_is_true() {
    let walked = walked::<Shop>(&["gated"], |walk| {
        walk.subject.deploy("4");
        assert!(walk.until(HOUR, "Promoting"));
        walk.subject.limit_ready_pods("shop-primary", Some(0));
        assert!(walk.until(HOUR, "Stranded"));
        walk.subject.limit_ready_pods("shop-primary", None);
        walk.run(HOUR);
        give(&mut walk.subject, "undo");
        walk.run(HOUR);
        walk.subject.deploy("5");
        assert!(walk.until(HOUR, "Finalising"));
        give(&mut walk.subject, "abort");
        walk.run(HOUR);
        walk.subject.delete("Canary", "shop");
        walk.run(HOUR);
    });
    let source = include_str!("../../../src/kinds/canary/state/mod.rs");
    assert_is_drawn(Shop::KIND, walked, variants(source, "Stage"));
}

#[test]
fn a_rollouts_diagram_is_true() {
    let walked = walked::<App>(&["routed", "blue-green", "verified"], |walk| {
        if walk.subject.rollout()["spec"]["strategy"]["blueGreen"]["postPromotionAnalysis"]
            .is_object()
        {
            walk.subject.edit(json!({"strategy": {"blueGreen": {"previewReplicaCount": 1}}}));
            walk.subject.deploy("shop:4");
            assert!(walk.until(HOUR, "Verifying"));
            give(&mut walk.subject, "abort");
            walk.run(HOUR);
        }
    });
    let source = include_str!("../../../src/kinds/rollout/stage.rs");
    assert_is_drawn(App::KIND, walked, variants(source, "Stage"));
}

#[test]
fn an_extended_daemon_sets_diagram_is_true() {
    let walked = walked::<Agent>(&["canary"], |walk| {
        walk.subject.deploy("agent:4");
        assert!(walk.until(HOUR, "Onward"));
        walk.run(2);
        give(&mut walk.subject, "abort");
        walk.run(HOUR);
        walk.subject.deploy("agent:2");
        walk.run(HOUR);
        walk.subject.deploy("agent:5");
        walk.run(HOUR);
        walk.subject.deploy("agent:2");
        walk.run(HOUR);
    });
    let source = include_str!("../../../src/kinds/daemonset/record.rs");
    assert_is_drawn(Agent::KIND, walked, &variants(source, "Canary") | &variants(source, "Update"));
}
