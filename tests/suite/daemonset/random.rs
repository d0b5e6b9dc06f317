//! Random fleets, failures and updates. The simulator checks the budget and the one pod a node
//! after every write; these runs add that no bad canary is promoted, and that all ends well.
//!
//! `PENSTOCK_SEEDS=7..8` replays one run, and a wider range looks further.

use std::env;
use std::ops::Range;

use super::*;

const MOST_NODES: usize = 14;

struct Dice(u64);

impl Dice {
    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)) as usize % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

fn seeds() -> Range<u64> {
    let text = env::var("PENSTOCK_SEEDS").unwrap_or("0..25".to_owned());
    let (from, to) = text.split_once("..").unwrap();
    from.parse().unwrap()..to.parse().unwrap()
}

fn strategy(dice: &mut Dice) -> Value {
    let canary = json!({"replicas": dice.pick(&[json!(1), json!(2), json!("40%")]), "duration": "30s", "noRestartsDuration": "10s"});
    json!({
        "reconcileFrequency": dice.pick(&["1s", "10s"]),
        "rollingUpdate": {
            "maxUnavailable": dice.pick(&[json!(1), json!(3), json!("1%"), json!("35%")]),
            "maxPodSchedulerFailure": dice.pick(&[0, 0, 1]),
            "maxParallelPodCreation": dice.pick(&[1, 250]),
            "slowStartAdditiveIncrease": dice.pick(&[1, 5]),
        },
        "canary": dice.pick(&[canary, Value::Null]),
    })
}

fn disturb(agent: &mut Agent, dice: &mut Dice) {
    let index = dice.below(MOST_NODES);
    let (has_node, has_pod) =
        (!agent.get("Node", &node(index)).is_null(), !agent.pod(index).is_null());
    let canary = agent.get(ERS, &text(&agent.status()["canary"]["replicaSet"]));
    let action = dice.below(16);
    println!("{:?}: action {action} at {}", agent.elapsed(), node(index));
    match action {
        0..4 => agent.deploy(dice.pick(&[
            "agent:1",
            "agent:2",
            "agent:3",
            "agent:missing",
            "agent:crash",
            "agent:unready",
        ])),
        4 if has_node => agent.delete("Node", &node(index)),
        4 | 5 => agent.add_node(index),
        6 if has_node => agent.set_node_up(index, dice.below(2) == 0),
        7 if has_node => agent.taint(index, "theirs", dice.pick(&["NoSchedule", "NoExecute"])),
        8 if has_pod => agent.break_pod(index),
        9 if has_pod => agent.set_pod_status(index, json!({"phase": "Failed"})),
        10 if has_pod => {
            let pod = name(&agent.pod(index));
            agent.delete("Pod", &pod);
        }
        11 if !canary.is_null() && condition(&canary, "Canary-Failed").is_null() => agent.fail(),
        12 => agent.pause(dice.below(2) == 0),
        13 => agent.annotate(
            dice.pick(&["rolling-update-paused", "rollout-frozen"]),
            dice.pick(&["true", "false", "false"]),
        ),
        14 => agent.retry(&index.to_string()),
        _ => agent.restart_operator_after(1 + dice.below(6)),
    }
}

fn heal(agent: &mut Agent) {
    for index in 0..MOST_NODES {
        agent.add_node(index);
    }
    ["rolling-update-paused", "rollout-frozen"]
        .into_iter()
        .for_each(|switch| agent.annotate(switch, "false"));
    agent.pass(60);
    agent.pause(false);
    agent.deploy("agent:good");
}

fn run(seed: u64, lags: &[u64]) {
    println!("seed {seed}");
    let mut dice = Dice(seed);
    let strategy = strategy(&mut dice);
    let mut agent = Agent::running(3 + dice.below(MOST_NODES - 2), strategy.clone());
    for kind in ["Pod", "Node", ERS] {
        let lag = Duration::from_secs(dice.pick(lags));
        println!("{kind} lags by {lag:?}");
        agent.lag(kind, lag);
    }
    for _ in 0..40 {
        disturb(&mut agent, &mut dice);
        agent.pass(dice.pick(&[0, 1, 2, 5, 20, 60]));
        let active =
            image(&agent.get(ERS, &text(&agent.status()["activeReplicaSet"]))["spec"]["template"]);
        let is_good = active.ends_with(|it: char| it.is_ascii_digit());
        assert!(is_good || strategy["canary"].is_null(), "{active} was promoted");
    }
    heal(&mut agent);
    agent.rests_with(&[("agent:good", MOST_NODES)]);
    assert!(agent.list("Pod").iter().all(is_ready));
    assert_eq!(
        (agent.state().as_str(), agent.waiting_for().as_str(), agent.list(ERS).len()),
        ("Running", "", 1)
    );
}

#[test]
fn the_budget_holds_and_every_run_ends_well() {
    seeds().for_each(|seed| run(seed, &[0]));
}

#[test]
fn so_it_does_with_lagging_caches() {
    seeds().for_each(|seed| run(seed, &[0, 3, 15, 40]));
}
