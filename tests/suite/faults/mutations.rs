//! Shows that the random runs can fail: each fault below is put into a copy of the source.

use std::fs;
use std::path::Path;
use std::process::Command;

struct Mutation {
    name: &'static str,
    /// The random runs that must catch it.
    caught_by: &'static str,
    /// A file, a text that it holds once, and what replaces that.
    edits: &'static [[&'static str; 3]],
}

const MUTATIONS: &[Mutation] = &[
    Mutation {
        name: "F1: a closed gate at weight 0 starts the analysis again",
        caught_by: "canaries",
        edits: &[
            [
                "kinds/canary/advance/analysis.rs",
                "run.position = Position::Entering { closed };",
                "run.position = if closed.is_some() { Position::PreRollout { due: self.pass.now + self.spec.interval } } else { Position::Entering { closed } };",
            ],
            [
                "kinds/canary/advance/analysis.rs",
                "self.say_passed(HookType::PreRollout);",
                r#"self.say(&format!("Starting canary analysis for {}", self.target()));"#,
            ],
        ],
    },
    Mutation {
        name: "F2: a missing route is made again as 100/100",
        caught_by: "canaries",
        edits: &[[
            "routers/traefik/mod.rs",
            "if alone { Weight::ALL }",
            "if alone || live.is_empty() { Weight::ALL }",
        ]],
    },
    Mutation {
        name: "F3: a new count waits for a release",
        caught_by: "canaries",
        edits: &[
            [
                "kinds/canary/advance/sizing.rs",
                "sizing.resize = Some(if shrinks && with_template {",
                "sizing.resize = Some(if !with_template {",
            ],
            [
                "kinds/canary/advance/sizing.rs",
                "if promoted => Some(Resize::Now(count))",
                "if promoted && self.state.stage.is_copying() => Some(Resize::Now(count))",
            ],
        ],
    },
    Mutation {
        name: "F4: a failed canary's dead pods use up the budget",
        caught_by: "daemon_sets",
        edits: &[
            ["kinds/daemonset/advance/canary.rs", "self.record.restoring.extend(trial.nodes);", ""],
            [
                "kinds/daemonset/advance/budget.rs",
                "take(limit.saturating_sub(in_flight));",
                "take((limit + 1).saturating_sub(in_flight + fleet.old_and_down.len()).min(limit.saturating_sub(in_flight)));",
            ],
        ],
    },
    Mutation {
        name: "F5: a second code path sizes the preview",
        caught_by: "rollouts",
        edits: &[[
            "kinds/rollout/render/replica_sets.rs",
            "let is_current = set.hash == snapshot.current.hash;",
            "let is_current = set.hash == snapshot.current.hash; let size = if is_current && snapshot.spec.canary().is_none() && set.available() == size.pods && size.pods > 0 { Size { pods: snapshot.spec.replicas, ..size } } else { size };",
        ]],
    },
    Mutation {
        name: "1: traffic goes back to a primary that cannot carry it",
        caught_by: "canaries",
        edits: &[["kinds/canary/advance/traffic.rs", "self.primary_carries(after.primary)?;", ""]],
    },
    Mutation {
        name: "1: a blue-green switch does not wait for pods",
        caught_by: "rollouts",
        edits: &[
            [
                "kinds/rollout/advance/blue_green.rs",
                "&& self.has_pods(self.spec.replicas).and(self.is_at_goal()).is_ok();",
                ";",
            ],
            ["kinds/rollout/advance/traffic.rs", "_ => self.spec.replicas,", "_ => 1,"],
        ],
    },
    Mutation {
        name: "2: the drain is a second short",
        caught_by: "canaries",
        edits: &[[
            "release/clocks.rs",
            "Some((undisturbed_since + drain_delay)",
            "Some((undisturbed_since + drain_delay.saturating_sub(Duration::from_secs(1)))",
        ]],
    },
    Mutation {
        name: "3: the primary keeps its whole weight",
        caught_by: "canaries",
        edits: &[[
            "routers/traefik/mod.rs",
            "if alone { Weight::ALL }",
            "if alone || backend.service == route.stable.service { Weight::ALL }",
        ]],
    },
    Mutation {
        name: "4: an edit after the verdict is copied to the primary",
        caught_by: "canaries",
        edits: &[[
            "kinds/canary/render/mod.rs",
            "*approved == workloads.revision",
            "*approved == workloads.revision || state.stage.is_copying()",
        ]],
    },
    Mutation {
        name: "4: a run that ended in an error opens its step",
        caught_by: "rollouts",
        edits: &[[
            "kinds/rollout/advance/runs.rs",
            r#""Successful" => Ok(true),"#,
            r#""Successful" | "Error" => Ok(true),"#,
        ]],
    },
    Mutation {
        name: "5: a metric that cannot be asked passes",
        caught_by: "canaries",
        edits: &[[
            "analysis/check.rs",
            r#"Verdict::Error(format!("{server} is unavailable: {cause}"))"#,
            "Verdict::Pass",
        ]],
    },
    Mutation {
        name: "6: pods that are down leave the budget to those that are up",
        caught_by: "daemon_sets",
        edits: &[[
            "kinds/daemonset/advance/budget.rs",
            "in_flight + fleet.old_and_down.len()));",
            "fleet.empty.len()));",
        ]],
    },
    Mutation {
        name: "7: each pass dates the conditions anew",
        caught_by: "rollouts",
        edits: &[[
            "release/condition.rs",
            "or_now(same_words.and_then(|c| c.last_update_time.clone()))",
            "or_now(None)",
        ]],
    },
    Mutation {
        name: "8: a Rollout whose spec is refused takes no abort",
        caught_by: "rollouts",
        edits: &[[
            "kinds/rollout/observe/basis.rs",
            "(refusal.is_some() || !is_known).then(accepted)",
            "(refusal.is_none() && !is_known).then(accepted)",
        ]],
    },
    Mutation {
        name: "9: a Rollout leaves the route that it no longer names as it is",
        caught_by: "rollouts",
        edits: &[[
            "kinds/rollout/observe/basis.rs",
            "if !live.spec.is_routed_like(&spec)",
            "if !live.spec.is_routed_like(&live.spec)",
        ]],
    },
    Mutation {
        name: "10: a restart evicts a pod before it has added one",
        caught_by: "rollouts",
        edits: &[[
            "kinds/rollout/advance/restart.rs",
            "self.spec.common.max_unavailable as usize",
            "self.spec.common.max_unavailable.max(1) as usize",
        ]],
    },
    Mutation {
        name: "8: the template before is tried as a canary while the bad one spreads",
        caught_by: "daemon_sets",
        edits: &[["kinds/daemonset/advance/canary.rs", " && !self.is_reverted();", ";"]],
    },
    Mutation {
        name: "9: an empty node of the fleet gets the canary's revision",
        caught_by: "daemon_sets",
        edits: &[[
            "kinds/daemonset/render.rs",
            "if *is_canary { &snapshot.latest }",
            "if *is_canary || record.trial().is_some() { &snapshot.latest }",
        ]],
    },
    Mutation {
        name: "13: a revision with no canary asks no gate",
        caught_by: "groups",
        edits: &[[
            "kinds/daemonset/advance/canary.rs",
            "if is_new && let Some(wait)",
            "if !is_new && let Some(wait)",
        ]],
    },
    Mutation {
        name: "14: a wave waits only for its sync",
        caught_by: "groups",
        edits: &[[
            "kinds/group/advance/clearance.rs",
            "self.obstacles_among(|it| it < wave)",
            "self.obstacles_among(|it| it + 1 < wave)",
        ]],
    },
    Mutation {
        name: "10: a template that fits no node empties the fleet",
        caught_by: "daemon_sets",
        edits: &[["kinds/daemonset/observe.rs", "check_reach(&latest, active, &sites)?;", ""]],
    },
    Mutation {
        name: "8: a suspended Canary is not stopped",
        caught_by: "canaries",
        edits: &[[
            "kinds/canary/advance/mod.rs",
            "is_suspended && !holds::must_stop(",
            "is_suspended && true | holds::must_stop(",
        ]],
    },
    Mutation {
        name: "9: a Canary's next revision keeps the share of the one before",
        caught_by: "canaries",
        edits: &[["kinds/canary/advance/holds.rs", "self.withdraw()?;", ""]],
    },
    Mutation {
        name: "10: the primary has no owner but its Canary",
        caught_by: "canaries",
        edits: &[[
            "kinds/canary/render/owners.rs",
            "is_lasting: is_needed &&",
            "is_lasting: is_needed && false &&",
        ]],
    },
    Mutation {
        name: "11: a backend joins a route of Envoy's with its weight",
        caught_by: "canaries",
        edits: &[[
            "routers/lineup.rs",
            "if goal.weighted().any(is_new) &&",
            "if false && goal.weighted().any(is_new) &&",
        ]],
    },
    Mutation {
        name: "12: a Canary at rest is Ready whatever its pods are like",
        caught_by: "canaries",
        edits: &[[
            "kinds/canary/status.rs",
            "stage.is_some_and(Stage::is_at_rest) && is_whole",
            "stage.is_some_and(Stage::is_at_rest) && true | is_whole",
        ]],
    },
];

fn source(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file)).unwrap()
}

#[test]
fn each_still_fits_the_source() {
    for Mutation { name, edits, .. } in MUTATIONS {
        for [file, old, _] in *edits {
            assert_eq!(source(file).matches(old).count(), 1, "{name}: {old}");
        }
    }
}

/// The first failure of some random runs, on a copy of the source with these edits.
fn first_failure(runs: &str, edits: &[[&str; 3]]) -> Option<String> {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutant");
    fs::create_dir_all(&copy).unwrap();
    let parts = [
        "Cargo.toml",
        "Cargo.lock",
        "benches",
        "charts",
        "crds",
        "docs",
        "examples",
        "lab",
        "src",
        "tests",
    ];
    assert!(Command::new("cp").arg("-R").args(parts).arg(&copy).status().unwrap().success());
    for [file, old, new] in edits {
        let path = copy.join("src").join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }
    let output = Command::new(env!("CARGO"))
        .args(["test", "--test", "suite", &format!("faults::random::{runs}")])
        .env("PENSTOCK_SEEDS", "0..500")
        .env("PENSTOCK_FAIL_FAST", "1")
        .env_remove("CARGO_TARGET_DIR")
        .current_dir(&copy)
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("test result"), "{}", String::from_utf8_lossy(&output.stderr));
    printed.lines().find(|line| line.starts_with("seed ")).map(str::to_owned)
}

#[test]
#[ignore = "builds the product once for each"]
fn the_random_runs_catch_each() {
    // `PENSTOCK_MUTATIONS=8,F1` tries only those.
    let only = std::env::var("PENSTOCK_MUTATIONS").ok();
    if only.is_none() {
        assert_eq!(first_failure("", &[]), None, "they fail with no mutation");
    }
    let is_chosen = |it: &&Mutation| {
        only.as_ref()
            .is_none_or(|only| only.split(',').any(|id| it.name.starts_with(&format!("{id}:"))))
    };
    let mut missed: Vec<&str> = Vec::new();
    for Mutation { name, caught_by, edits } in MUTATIONS.iter().filter(is_chosen) {
        let failure = first_failure(caught_by, edits);
        println!("{name}\n    {}", failure.as_deref().unwrap_or("MISSED"));
        missed.extend(failure.is_none().then_some(*name));
    }
    assert!(missed.is_empty(), "{missed:#?}");
}
