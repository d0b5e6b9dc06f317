use penstock::sim::{Milestone, Prometheus};

use super::*;

fn each(test: impl Fn(Site, &str)) {
    SORTS.into_iter().for_each(|sort| test(Site::with(sort), sort));
}

/// Those that have steps, with `app:2` at the first.
fn each_underway(test: impl Fn(Site, &str)) {
    for sort in ["canary", "routed", "basic", "eds"] {
        let mut site = Site::with(sort);
        site.push("app", "2");
        site.until("its first step", |it| it.reach("app") >= 25);
        site.pass(3);
        test(site, sort);
    }
}

fn frozen() -> Value {
    json!({"freeze": {"reason": "an incident"}})
}

#[test]
fn nothing_starts_in_a_freeze_and_all_does_after_it() {
    each(|mut site, sort| {
        let writes = site.writes().len();
        site.rule("stop", frozen());
        site.pass(1);
        assert!(
            site.writes()[writes..].iter().all(|it| it.kind == POLICY),
            "{sort}: a freeze is no reason to write a release at rest"
        );
        site.push("app", "2");
        site.rests_with(&["1"]);
        assert_eq!(
            site.waits_for("app"),
            "the freeze of ReleasePolicy stop to end: an incident",
            "{sort}"
        );
        let held_by = &site.status_of(site.kind("app"), "app")["heldBy"];
        assert_eq!(
            held_by["rule"],
            json!({"kind": POLICY, "name": "stop", "cause": "Freeze"}),
            "{sort}"
        );
        assert_eq!(
            site.events().iter().filter(|it| it.milestone == Some(Milestone::Held)).count(),
            1,
            "{sort}"
        );
        for verb in ["promote", "promote-full"] {
            assert!(
                site.say("app", verb).starts_with("no promotion ends its wait for the freeze"),
                "{sort}"
            );
        }
        site.delete(POLICY, "stop");
        site.rests_with(&["2"]);
        assert_eq!(site.status("app")["rules"], Value::Null, "{sort}");
    });
}

#[test]
fn a_frozen_release_keeps_its_share_and_has_no_deadline() {
    each_underway(|mut site, sort| {
        let reach = site.reach("app");
        site.rule("stop", frozen());
        site.pass(600);
        assert_eq!(
            (site.reach("app"), site.status("app")["waitingFor"]["reason"].take()),
            (reach, json!("Policy")),
            "{sort}"
        );
        site.delete(POLICY, "stop");
        site.rests_with(&["2"]);
    });
}

#[test]
fn a_frozen_release_is_still_checked() {
    each_underway(|mut site, _| {
        site.rule("stop", frozen());
        site.pass(60);
        site.set_prometheus(Prometheus::Down);
        site.rests_with(&["1"]);
    });
}

#[test]
fn a_second_revert_needs_no_approval_and_what_it_went_back_from_does() {
    each(|mut site, sort| {
        for tag in ["2", "3", "2"] {
            site.push("app", tag);
            site.rests_with(&[tag]);
        }
        site.rule("sign-off", json!({"approval": {"before": "Traffic"}}));
        site.push("app", "1");
        site.rests_with(&["1"]);
        site.push("app", "2");
        site.pass(300);
        assert!(site.waits_for("app").contains("an approval"), "{sort}: {}", site.report());
    });
}

#[test]
fn a_fleet_goes_back_in_a_freeze_to_a_first_revision_that_came_up_while_the_next_was_held() {
    for sort in ["eds", "eds-bare"] {
        let mut site = Site::default();
        site.rule("sign-off", json!({"approval": {"before": "Traffic"}}));
        site.add("app", sort);
        site.pass(0);
        site.push("app", "2");
        site.rests_with(&["1"]);
        site.approve("app", false);
        site.rests_with(&["2"]);
        site.rule("stop", frozen());
        site.push("app", "1");
        site.rests_with(&["1"]);
    }
}

#[test]
fn a_freeze_holds_no_abort_no_undo_no_revert_and_no_scaling() {
    each_underway(|mut site, sort| {
        site.rule("stop", frozen());
        assert_eq!(site.say("app", "abort"), "", "{sort}");
        site.rests_with(&["1"]);
    });
    for undoes in [true, false] {
        each(|mut site, sort| {
            site.push("app", "2");
            site.rests_with(&["2"]);
            site.rule(
                "stop",
                json!({"freeze": {"reason": "x"}, "approval": {"before": "Traffic"}}),
            );
            if undoes {
                assert_eq!(site.say("app", "undo"), "", "{sort}")
            } else {
                site.push("app", "1")
            }
            site.rests_with(&["1"]);
        });
    }
    each(|mut site, sort| {
        site.rule("stop", frozen());
        site.push("app", "2");
        site.pass(10);
        site.edit_workload("app", json!({"replicas": (site.kind("app") != EDS).then_some(5)}));
        site.patch(
            "Node",
            "node-9",
            &json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        );
        site.pass(60);
        let pods = site.status_of(site.kind("app"), "app")["pods"].take();
        assert_eq!(
            (&pods[0]["ready"], &pods[1]),
            (&json!(if site.kind("app") == EDS { 4 } else { 5 }), &Value::Null),
            "{sort}"
        );
    });
}

#[test]
fn a_freeze_stops_a_fleet_in_mid_update() {
    let mut site = Site::with("eds-bare");
    site.push("app", "2");
    site.until("a first node", |it| it.tags("app") == "1 2");
    site.rule("stop", frozen());
    site.rests_with(&["1 2"]);
    assert!(site.waits_for("app").starts_with("the freeze of"));
    site.delete(POLICY, "stop");
    site.rests_with(&["2"]);
}

#[test]
fn a_timed_freeze_begins_and_ends_by_itself() {
    let mut site = Site::at("2027-12-20T12:00:00Z");
    site.add("app", "canary");
    site.rule("stop", json!({"freeze": {"reason": "sale", "from": "2027-12-20T14:00:00+01:00", "until": "2027-12-21T00:00:00Z"}}));
    site.pass(60);
    site.push("app", "2");
    site.pass(3600);
    site.push("app", "3");
    site.pass(10 * 3600);
    assert_eq!(
        (site.tags("app"), site.status("app")["waitingFor"]["until"].take()),
        ("2".into(), json!("2027-12-21T00:00:00Z"))
    );
    site.pass(3600);
    site.rests_with(&["3"]);
}

#[test]
fn a_release_waits_for_a_time_that_every_policy_allows() {
    for sort in SORTS {
        // A Friday evening, before daylight saving begins.
        let mut site = Site::at("2027-03-26T17:00:00Z");
        site.add("app", sort);
        site.rule("office", json!({"windows": [{"days": ["Mon-Fri"], "start": "09:00", "end": "17:00", "timeZone": "Europe/Berlin"}]}));
        site.rule("support", json!({"windows": [{"start": "08:00", "end": "20:00", "timeZone": "America/New_York"}]}));
        site.pass(60);
        site.push("app", "2");
        site.pass(1);
        assert_eq!(
            site.waits_for("app"),
            "the next window of ReleasePolicy office, Mon 09:00 Europe/Berlin",
            "{sort}"
        );
        assert_eq!(site.status("app")["waitingFor"]["until"], "2027-03-29T12:00:00Z", "{sort}");
        site.pass(67 * 3600 - 62);
        assert_eq!(site.tags("app"), "1", "{sort}");
        site.rests_with(&["2"]);
    }
}

#[test]
fn policies_that_are_never_open_together_say_so() {
    let mut site = Site::with("canary");
    for (name, day) in [("one", "Mon"), ("other", "Tue")] {
        site.rule(name, json!({"windows": [{"days": [day], "timeZone": "UTC"}]}));
    }
    site.push("app", "2");
    site.pass(1);
    assert!(
        site.waits_for("app").ends_with("Other policies are closed then"),
        "{}",
        site.waits_for("app")
    );
}

#[test]
fn an_approval_is_for_one_revision_and_is_named_in_the_history() {
    for before in ["Traffic", "Promotion"] {
        each(|mut site, sort| {
            site.rule("four-eyes", json!({"approval": {"before": before}}));
            site.push("app", "2");
            site.pass(900);
            let is_tried = before == "Promotion" && !["rollout-bare", "eds-bare"].contains(&sort);
            assert_eq!(site.tags("app"), if is_tried { "1 2" } else { "1" }, "{sort} {before}");
            assert!(
                site.waits_for("app").starts_with(
                    "an approval, which ReleasePolicy four-eyes asks for: penstock approve "
                ),
                "{}",
                site.report()
            );
            site.approve("app", false);
            site.rests_with(&["2"]);
            let given = site.status("app")["history"]["latest"]["commands"].take();
            assert_eq!(
                (&given[0]["command"], &given[0]["by"], &given[1]),
                (&json!("approve"), &json!("kim"), &Value::Null),
                "{sort}"
            );
            assert_eq!(
                (site.said("Approved").len(), site.list("ReleaseApproval").len()),
                (1, 0),
                "{sort}"
            );
            site.push("app", "3");
            site.pass(1);
            site.approve("app", false);
            site.push("app", "4");
            site.pass(900);
            assert!(site.waits_for("app").starts_with("an approval"), "{}", site.report());
        });
    }
}

/// The simulator's invariant 13 would see any traffic, too.
#[test]
fn no_edit_and_no_command_gets_round_an_approval() {
    for before in ["Traffic", "Promotion"] {
        each(|mut site, sort| {
            site.rule("four-eyes", json!({"approval": {"before": before}}));
            site.push("app", "2");
            site.pass(5);
            let (kind, revision) =
                (site.kind("app"), site.status("app")["history"]["wanted"].take());
            let attempts = match kind {
                "Canary" => {
                    json!([{"spec": {"analysis": {"stepWeights": [100], "iterations": null}}}, {"spec": {"skipAnalysis": true}}])
                }
                "Rollout" if sort.starts_with("blue-green") => {
                    json!([{"status": {"promoteFull": true}}, {"status": {"pauseConditions": null}}])
                }
                "Rollout" => json!([
                    {"status": {"currentStepIndex": 3}}, {"status": {"promoteFull": true}},
                    {"spec": {"strategy": {"canary": {"steps": [{"setWeight": 100}, {"pause": {}}]}}}}, {"status": {"currentStepIndex": 1}},
                    {"spec": {"strategy": {"canary": {"steps": null}}}},
                ]),
                _ => json!([
                    {"spec": {"strategy": {"canary": {"replicas": "100%"}}}},
                    {"metadata": {"annotations": {"extendeddaemonset.datadoghq.com/canary-valid": revision}}},
                    {"spec": {"strategy": {"canary": null}}},
                ]),
            };
            for attempt in attempts.as_array().unwrap() {
                site.edit("app", attempt.clone());
                for verb in ["promote", "promote-full", "promote"] {
                    site.say("app", verb);
                    site.pass(40);
                    assert!(
                        site.reach("app") < 100 && site.tags("app").starts_with('1'),
                        "{attempt} {}",
                        site.report()
                    );
                    assert!(
                        before == "Promotion" || site.tags("app") == "1",
                        "{attempt} {}",
                        site.report()
                    );
                }
            }
            site.approve("app", false);
            site.rests_with(&["2"]);
        });
    }
}

#[test]
fn an_approver_lets_one_revision_through_one_freeze() {
    each(|mut site, sort| {
        site.rule("stop", frozen());
        site.push("app", "2");
        site.pass(5);
        site.approve("app", false);
        site.rests_with(&["1"]);
        site.approve("app", true);
        site.rests_with(&["2"]);
        site.push("app", "3");
        site.rests_with(&["2"]);
        site.approve("app", true);
        site.stop_operator_for(Duration::from_secs(2));
        site.pass(1);
        site.rule("second", frozen());
        site.rests_with(&["2"]);
        assert!(site.waits_for("app").contains("ReleasePolicy second"), "{sort}");
    });
}

#[test]
fn a_tenant_cannot_relabel_their_way_out() {
    let mut site = Site::with("routed");
    site.add("other", "canary");
    site.patch("Namespace", "default", &json!({"metadata": {"labels": {"env": "prod"}}}));
    let rule = |env: &str, app: &str| json!({"namespaceSelector": {"matchLabels": {"env": env}}, "selector": {"matchLabels": {"app": app}}, "approval": {"before": "Traffic"}});
    site.rule("prod", rule("prod", "app"));
    site.rule("staging", rule("staging", "other"));
    site.pass(60);
    site.edit("app", json!({"metadata": {"labels": {"app": null}}}));
    ["app", "other"].iter().for_each(|name| site.push(name, "2"));
    site.rests_with(&["1", "2"]);
    site.rule("prod", rule("prod", "another"));
    site.rests_with(&["2", "2"]);
}

#[test]
fn a_policy_with_a_mistake_says_so_and_holds_what_it_selects() {
    let mut site = Site::with("eds");
    site.rule("office", json!({"windows": [{"timeZone": "Berlin"}]}));
    site.push("app", "2");
    site.rests_with(&["1"]);
    let said = r#"spec.windows[0].timeZone is "Berlin": name a zone"#;
    assert!(
        site.waits_for("app")
            .starts_with(&format!("a correction of ReleasePolicy office, since {said}"))
    );
    assert!(
        text(&site.get(POLICY, "office")["status"]["conditions"][1]["message"]).starts_with(said)
    );
    site.rule("office", json!({"windows": [{"timeZone": "Europe/Berlin"}]}));
    site.rests_with(&["2"]);
    assert_eq!(site.get(POLICY, "office")["status"]["conditions"][0]["status"], "True");
}

#[test]
fn a_policy_gives_a_guard_that_a_release_can_change_and_not_turn_off() {
    for (sort, own) in ["canary", "routed", "eds"]
        .into_iter()
        .flat_map(|sort| [None, Some("0s"), Some("3m")].map(|it| (sort, it)))
    {
        let mut site = Site::with(sort);
        site.rule("usual", json!({"defaults": {"guard": "5m"}}));
        site.edit("app", json!({"metadata": {"annotations": {"penstock.dev/guard": own}}}));
        site.push("app", "leak");
        site.rests_with(&["1"]);
        let started = site.said("GuardStarted");
        assert!(
            started[0].ends_with(own.filter(|it| *it != "0s").unwrap_or("5m")),
            "{sort}: {started:?}"
        );
    }
}

#[test]
fn a_policy_subscribes_its_recipients_and_writes_no_annotation() {
    for sort in ["canary", "routed", "eds"] {
        let mut site = Site::with(sort);
        let settings = json!({"data": {"service.webhook.ops": "url: http://hooks/ops"}});
        site.patch("ConfigMap", "argo-rollouts-notification-configmap.penstock", &settings);
        let subscription =
            json!({"trigger": ["on-rollout-aborted"], "destinations": [{"service": "ops"}]});
        site.rule("usual", json!({"defaults": {"subscriptions": [subscription]}}));
        site.push("app", "fail");
        site.rests_with(&["1"]);
        assert_eq!(
            site.calls().iter().filter(|call| call.path == "/ops").count(),
            1,
            "{sort}: {:#}",
            site.status("app")["conditions"]
        );
        assert!(
            site.objects().iter().all(|it| !it["metadata"].to_string().contains("subscriptions")),
            "{sort}"
        );
    }
}

#[test]
fn an_experiment_gets_no_traffic_past_an_approval() {
    for before in ["Traffic", "Promotion"] {
        let mut site = Site::with("routed");
        let experiment =
            json!({"templates": [{"name": "new", "specRef": "canary", "weight": 100}]});
        site.edit("app", json!({"spec": {"strategy": {"canary": {"steps": [{"experiment": experiment}], "analysis": null}}}}));
        site.rule("four-eyes", json!({"approval": {"before": before}}));
        site.push("app", "2");
        site.pass(5);
        site.edit("app", json!({"status": {"canary": {"currentExperiment": "mine"}}}));
        site.rests_with(&["1"]);
        assert_eq!(site.list("Experiment").len(), 0, "{before}");
    }
}

#[test]
fn scaling_down_leaves_a_held_release_a_stable_pod() {
    let mut site = Site::with("basic");
    site.rule("four-eyes", json!({"approval": {"before": "Promotion"}}));
    site.push("app", "2");
    site.pass(300);
    site.edit_workload("app", json!({"replicas": 1}));
    site.pass(300);
    assert_eq!((site.tags("app"), site.reach("app")), ("1 2".into(), 50));
    site.approve("app", false);
    site.rests_with(&["2"]);
}

#[test]
fn a_revision_does_not_inherit_the_fleet_of_an_approved_one() {
    let mut site = Site::with("eds");
    site.edit("app", json!({"spec": {"strategy": {"canary": {"replicas": "100%"}}}}));
    site.rule("four-eyes", json!({"approval": {"before": "Promotion"}}));
    site.push("app", "2");
    site.pass(1);
    site.approve("app", false);
    site.until("every node", |it| it.tags("app") == "2");
    site.push("app", "3");
    site.rests_with(&["1"]);
}

#[test]
fn a_template_with_the_hash_of_the_revision_before_is_no_way_back() {
    let mut site = Site::with("routed");
    site.edit("app", json!({"spec": {"revisionHistoryLimit": 0}}));
    site.push("app", "2");
    site.rests_with(&["2"]);
    site.rule("four-eyes", json!({"approval": {"before": "Traffic"}}));
    // Finding a collision takes minutes. A record of another template comes to the same.
    for record in site.list("ControllerRevision") {
        let other = text(&record["data"]["release"]).replace("app:1", "app:0");
        site.patch(
            "ControllerRevision",
            &text(&record["metadata"]["name"]),
            &json!({"data": {"release": other}}),
        );
    }
    site.push("app", "1");
    site.rests_with(&["2"]);
    assert!(site.waits_for("app").starts_with("an approval"), "{}", site.report());
}
