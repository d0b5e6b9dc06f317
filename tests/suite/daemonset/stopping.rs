//! An abort, and putting the template before back, from any state.

use super::*;

type Hindrance = fn(&mut Agent);

/// All that once kept a release from being stopped.
const HINDRANCES: [(&str, Hindrance); 9] = [
    ("nothing", |_| ()),
    ("a refused strategy", |it| it.edit(json!({"strategy": {"reconcileFrequency": "1d"}}))),
    ("a refused selector", |it| it.edit(json!({"selector": {"matchLabels": {"app": "agent"}}}))),
    ("a refused template", |it| it.edit(json!({"template": {"spec": {"containers": []}}}))),
    ("a missing MetricTemplate", |it| {
        let metrics = json!([{"name": "up", "templateRef": {"name": "absent"}}]);
        it.edit(json!({"strategy": {"canary": {"analysis": {"metrics": metrics}}}}))
    }),
    ("a pause", |it| assert_eq!(it.command("pause"), "")),
    ("upstream's pauses", |it| {
        it.pause(true);
        it.annotate("rolling-update-paused", "true")
    }),
    ("a freeze", |it| it.annotate("rollout-frozen", "true")),
    ("the deletion of the replica set before", |it| {
        let good =
            it.list(ERS).into_iter().find(|set| image(&set["spec"]["template"]) == "agent:1");
        it.delete(ERS, &name(&good.unwrap()))
    }),
];

impl Agent {
    /// With `agent:bad` past its canary, and on three of twelve nodes.
    fn spreading() -> Self {
        let mut agent = Self::trying(12, json!({"duration": "1m"}), "agent:bad");
        agent.pass(68);
        agent.has(&[("agent:1", 9), ("agent:bad", 3)]);
        agent
    }

    /// Returns the refusal, if there is one.
    fn command(&mut self, verb: &str) -> String {
        let revision = text(&self.status_of(EDS, "agent")["revision"]);
        let given = self.give(EDS, "agent", verb, &revision);
        self.pass(0);
        assert_eq!(self.status()["lastCommand"]["given"], given);
        text(&self.status()["lastCommand"]["refusal"])
    }

    /// No pod of `agent:bad` is made after `stop`, and every node ends with `agent:1`.
    #[track_caller]
    fn is_stopped_by(&mut self, stop: impl Fn(&mut Self)) {
        let (from, canaries) = (self.writes().len(), self.said("CanaryStarted").len());
        stop(self);
        self.rests_with(&[("agent:1", 12)]);
        let made = self.writes()[from..].iter().filter(|it| it.object["status"].is_null());
        assert!(made.filter(|it| it.kind == "Pod").all(|it| image(&it.object) == "agent:1"));
        assert_eq!(self.said("CanaryStarted").len(), canaries);
    }
}

fn from_any_state(stop: impl Fn(&mut Agent)) {
    for start in [Agent::trying(12, json!({}), "agent:bad"), Agent::spreading()] {
        for (what, hinder) in HINDRANCES {
            println!("{}, with {what}", start.state());
            let mut agent = start.clone();
            hinder(&mut agent);
            agent.pass(0);
            agent.is_stopped_by(&stop);
        }
    }
}

#[test]
fn an_abort_works_from_any_state() {
    from_any_state(|agent| assert_eq!(agent.command("abort"), ""));
}

#[test]
fn putting_the_template_before_back_works_from_any_state_and_needs_no_canary() {
    from_any_state(|agent| agent.deploy("agent:1"));
}

#[test]
fn nor_does_it_once_the_bad_one_has_every_node_and_it_keeps_to_the_budget() {
    let mut agent = Agent::spreading();
    agent.rests_with(&[("agent:bad", 12)]);
    assert!(agent.command("abort").contains("no release is under way"));
    let from = agent.writes().len();
    agent.is_stopped_by(|agent| agent.deploy("agent:1"));
    assert!(agent.deletions(from).is_sorted_by(|one, next| one + 10 <= *next));
}

#[test]
fn a_revision_that_was_stopped_starts_again_as_a_canary() {
    let (mut aborted, mut reverted) = (Agent::spreading(), Agent::spreading());
    aborted.is_stopped_by(|agent| _ = agent.command("abort"));
    assert_eq!(aborted.command("retry"), "");
    reverted.is_stopped_by(|agent| agent.deploy("agent:1"));
    reverted.deploy("agent:bad");
    for mut agent in [aborted, reverted] {
        agent.pass(50);
        agent.has(&[("agent:1", 11), ("agent:bad", 1)]);
    }
}

#[test]
fn an_abort_does_not_undo_going_back() {
    Agent::spreading().is_stopped_by(|agent| {
        agent.deploy("agent:1");
        agent.pass(1);
        assert!(agent.command("abort").contains("is going back"));
    });
}

#[test]
fn an_abort_goes_back_past_a_revision_that_never_had_the_fleet() {
    let mut agent = Agent::running(12, json!({}));
    for image in ["agent:crash", "agent:bad"] {
        agent.deploy(image);
        agent.pass(35);
    }
    agent.is_stopped_by(|agent| assert_eq!(agent.command("abort"), ""));
}

#[test]
fn a_rolling_update_can_be_aborted_while_its_fix_is_tried() {
    let mut agent = Agent::spreading();
    let bad = text(&agent.status()["activeReplicaSet"]);
    agent.edit(json!({"strategy": {"canary": {"validationMode": "manual", "duration": null}}}));
    agent.deploy("agent:fix");
    agent.give(EDS, "agent", "abort", &bad);
    agent.rests_with(&[("agent:1", 11), ("agent:fix", 1)]);
}

#[test]
fn a_record_of_version_1_is_enough_to_stop_even_with_a_refused_spec() {
    let older = json!({"version": 1, "accepted": null, "update": null, "earlier": null, "blueprints": null});
    for is_refused in [false, true] {
        let mut agent = Agent::spreading();
        agent.patch(EDS, "agent", &json!({"status": {"record": older}}));
        agent.edit(json!({"strategy": {"reconcileFrequency": is_refused.then_some("1d")}}));
        agent.clone().is_stopped_by(|agent| assert_eq!(agent.command("abort"), ""));
        agent.is_stopped_by(|agent| agent.deploy("agent:1"));
    }
}

#[test]
fn no_old_value_of_the_retry_annotation_and_none_that_comes_with_an_abort_tries_again() {
    let mut agent = Agent::trying(12, json!({}), "agent:bad");
    for token in ["1", "2"] {
        agent.command("abort");
        agent.retry(token);
        agent.pass(10);
        assert_eq!(agent.state(), "Canary");
    }
    agent.is_stopped_by(|agent| {
        agent.retry("3");
        agent.command("abort");
    });
    agent.is_stopped_by(|agent| agent.retry("1"));
    assert_eq!(agent.status_of(EDS, "agent")["result"], "Failed");
}
