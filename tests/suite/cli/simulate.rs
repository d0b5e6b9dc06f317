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
