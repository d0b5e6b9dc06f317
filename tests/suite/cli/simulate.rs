//! `penstock simulate`, on what it really prints.

use serde_json::Value;

use super::piped;

const SHOP: &str = "examples/traefik/canary.yaml examples/traefik/deployment.yaml";

fn timelines(args: &str, input: &str) -> Vec<Value> {
    let (code, printed) = piped(&format!("simulate -o json {args}"), input);
    assert_eq!(code, 0, "{printed}");
    serde_json::from_str(&printed).unwrap()
}

fn shares(release: &Value) -> Vec<u64> {
    let moments = release["timeline"].as_array().unwrap().iter();
    let mut shares: Vec<u64> = moments.filter_map(|it| it["share"]["percent"].as_u64()).collect();
    shares.dedup();
    shares
}

#[test]
fn the_manual_shows_what_it_prints() {
    let command = format!("simulate {SHOP} --fail-metric request-duration@2");
    let shown = format!("$ penstock {command}\n{}```", piped(&command, "").1);
    assert!(include_str!("../../../docs/how-to/check.md").contains(&shown), "{shown}");
}

#[test]
fn every_example_is_promoted() {
    for folder in [
        "contour",
        "gateway-api",
        "istio",
        "kubernetes",
        "nginx",
        "traefik",
        "rollouts",
        "daemonsets",
    ] {
        for release in timelines(&format!("examples/{folder}"), "") {
            assert_eq!(release["result"], "Succeeded", "{release:#}");
        }
    }
}

#[test]
fn a_canary_takes_its_steps_in_the_time_that_its_manifest_gives() {
    let release = &timelines(SHOP, "")[0];
    assert_eq!(shares(release), [0, 20, 40, 60, 0]);
    // Two starts of pods, three intervals and a drain.
    assert_eq!(release["seconds"].as_f64().unwrap().round(), 2.0 * 2.0 + 3.0 * 4.0 + 15.0);
}

#[test]
fn a_metric_fails_and_a_gate_closes_at_the_step_that_is_asked_for() {
    let failed = &timelines(&format!("{SHOP} --fail-metric request-success-rate@2"), "")[0];
    assert_eq!((&failed["result"], shares(failed)), (&"Failed".into(), vec![0, 20, 40]));

    let fleet = "examples/daemonsets/judged.yaml --nodes 20";
    let (_, printed) = piped(&format!("simulate {fleet} --close-gate change-window"), "");
    assert!(printed.contains("10% of nodes") && printed.contains("Held after 10m3s"), "{printed}");
    assert_eq!(timelines(&format!("{fleet} --fail-metric delivered"), "")[0]["result"], "Failed");

    let analysis = "- analysis: {templates: [{templateName: no-worse}], args: [{name: canary, value: a}, {name: stable, value: b}]}";
    let gate = "- plugin: {name: penstock/gate, config: {name: ask, url: 'http://gate'}}";
    let steps = [analysis, "- setWeight: 50", analysis, gate].join("\n        ");
    let rollout =
        include_str!("../../../examples/rollouts/traefik.yaml").replace("- pause: {}", &steps);
    let files = "- examples/metrics/comparison.yaml";
    for (cue, result, most) in [
        ("--fail-metric errors@2", "Failed", 25),
        ("--fail-metric errors@4", "Failed", 50),
        ("--close-gate ask", "Underway", 50),
        ("--nodes 1", "Succeeded", 50),
    ] {
        let release = &timelines(&format!("{files} {cue}"), &rollout)[0];
        assert_eq!(
            (&release["result"], shares(release).into_iter().max()),
            (&result.into(), Some(most)),
            "{cue}"
        );
    }
}

#[test]
fn what_cannot_be_played_says_why() {
    for (args, expected) in [
        ("examples/traefik/canary.yaml", "names Deployment shop, which is not in these files"),
        ("examples/traefik/deployment.yaml", "hold no Canary, Rollout or ExtendedDaemonSet"),
        (
            &format!("{SHOP} --fail-metric errors"),
            r#"there are ["request-duration", "request-success-rate"]"#,
        ),
        (&format!("{SHOP} --fail-metric request-duration@9"), "has no step 9"),
        (&format!("{SHOP} --close-gate a@b"), "as in errors@2"),
    ] {
        let (code, printed) = piped(&format!("simulate {args}"), "");
        assert!(code != 0 && printed.contains(expected), "{printed}");
    }
}

const PACED: &str = "examples/traefik/strategies/paced.yaml examples/traefik/deployment.yaml";

#[test]
fn the_request_rate_sets_the_length_of_steps_paced_by_evidence() {
    let ending = |flags: &str| {
        let release = &timelines(&format!("{PACED} {flags}"), "")[0];
        assert!(release["timeline"].as_array().unwrap().len() < 40, "{release:#}");
        (release["result"].as_str().unwrap().to_owned(), release["seconds"].as_f64().unwrap())
    };
    // Near the means of the seeded releases, with the pods' starts and a drain.
    for (rate, seconds) in [(2000, 80.0..150.0), (200, 250.0..450.0)] {
        let (result, length) = ending(&format!("--request-rate {rate}"));
        assert!(result == "Succeeded" && seconds.contains(&length), "{result} {length}");
    }
    assert!(ending("--request-rate 2000 --bad-percent 0").1 > 120.0);
    assert_eq!(ending("--request-rate 2000 --fail-metric request-success-rate@2").0, "Failed");
    assert!(piped(&format!("simulate {PACED}"), "").1.contains("give --request-rate"));
    for flags in ["--request-rate 0", "--request-rate NaN", "--request-rate 1 --bad-percent 101"] {
        let (code, printed) = piped(&format!("simulate {PACED} {flags}"), "");
        assert!(code != 0 && printed.contains("write a number"), "{printed}");
    }
}

#[test]
fn a_rollouts_plugin_is_paced_by_the_request_rate_too_and_a_misspelling_is_refused() {
    let analysis = "- analysis: {templates: [{templateName: no-worse}], args: [{name: canary, value: a}, {name: stable, value: b}]}";
    let rollout =
        include_str!("../../../examples/rollouts/traefik.yaml").replace("- pause: {}", analysis);
    let files = |rule_out: Value| {
        let template = crate::comparison::template_with(&serde_json::json!({"ruleOut": rule_out}));
        format!("{rollout}\n---\n{template}")
    };
    let good = files(serde_json::json!({"percent": 0.5}));
    let [slow, fast] = [20, 2000].map(|rate| {
        let release = &timelines(&format!("- --request-rate {rate}"), &good)[0];
        assert_eq!(release["result"], "Succeeded", "{release:#}");
        release["seconds"].as_f64().unwrap()
    });
    assert!(slow > fast + 180.0, "{slow} {fast}");
    let (code, printed) =
        piped("check -", files(serde_json::json!({"percent": 1, "longst": "1h"})));
    assert!(code != 0 && printed.contains("ruleOut.longst is no setting"), "{printed}");
}

#[test]
fn a_group_is_played_as_a_whole() {
    for (cue, result, states) in [
        ("", "Succeeded", "Promoted Promoted"),
        ("--fail-metric request-success-rate", "Failed", "RolledBack Failed"),
    ] {
        let all = timelines(format!("examples/groups {cue}").trim_end(), "");
        let group = all
            .iter()
            .find(|it| it["release"].as_str().unwrap().starts_with("releasegroup/shop"))
            .unwrap();
        let of = |moment: &Value| {
            format!("{} {}", moment["members"][0]["state"], moment["members"][1]["state"])
                .replace('"', "")
        };
        let moments = group["timeline"].as_array().unwrap();
        assert_eq!(
            (of(&moments[0]), of(moments.last().unwrap())),
            ("Releasing Waiting".into(), states.into())
        );
        assert_eq!(group["result"], result);
    }
}

#[test]
fn the_policies_of_its_namespace_hold_a_release() {
    let namespace = |env: &str| {
        format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{env: {env}}}}}}}"
        )
    };
    let hours = |at: &str, env: &str| {
        let all = timelines(
            &format!("examples/groups/api.yaml examples/policies - --at {at}"),
            &namespace(env),
        );
        assert_eq!(all[0].to_string().contains("api is approved at once"), env == "production");
        all[0]["seconds"].as_f64().unwrap() as u64 / 3600
    };
    assert_eq!(hours("2027-01-08T11:00:00+01:00", "production"), 0);
    assert_eq!(hours("2027-01-08T12:00:00+01:00", "production"), 69);
    assert_eq!(hours("2027-01-08T12:00:00+01:00", "staging"), 0);
    assert_eq!(hours("2027-12-27T09:00:00+01:00", "production"), 7 * 24);
}
