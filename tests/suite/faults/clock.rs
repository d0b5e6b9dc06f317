//! A jump of the operator's clock ends no drain, pause or deadline early, and none late.

use super::*;
use crate::daemonset::Agent;
use crate::rollout::App;
use crate::shop::Shop;

/// When each object other than a release was written, and how the release ended.
fn outcome<S: Subject>(mut subject: S, from: usize) -> (Vec<(u64, String)>, String) {
    subject.wait(3600).unwrap();
    let writes = subject.writes()[from..].iter();
    let moves = writes.filter(|it| ![S::KIND, "ExtendedDaemonSetReplicaSet"].contains(&it.kind));
    let mut moves: Vec<_> = moves.map(|it| (it.at.as_secs(), it.kind.to_owned())).collect();
    moves.dedup();
    (moves, S::promoted(&subject))
}

/// At every few seconds of a promotion, and of a release that runs into its deadline.
fn changes_nothing<S: Subject>(strategy: &str, jump: impl Fn(&mut S)) {
    for tag in ["2", "unready"] {
        let mut subject = S::applied(strategy);
        subject.wait(60).unwrap();
        subject.deploy(tag);
        for _ in 0..10 {
            subject.wait(7).unwrap();
            let (mut jumped, from) = (subject.clone(), subject.writes().len());
            jump(&mut jumped);
            let about = format!("{} {tag} at {:?}", S::KIND, subject.elapsed());
            assert_eq!(outcome(jumped, from), outcome(subject.clone(), from), "{about}");
        }
    }
}

#[test]
fn a_jump_moves_nothing_in_time() {
    for seconds in [3600, -3600] {
        changes_nothing::<Shop>("weights", |it| it.jump_clock(seconds));
        changes_nothing::<App>("routed", |it| it.jump_clock(seconds));
    }
}

#[test]
fn a_node_canary_gets_its_whole_duration_also_across_a_restart() {
    let mut agent = Agent::applied(3, json!({"canary": {"duration": "10m"}}));
    agent.pass(60);
    agent.deploy("agent:2");
    agent.pass(100);
    agent.jump_clock(86_400);
    // Any pass sees the jump.
    agent.add_node(3);
    agent.pass(100);
    agent.restart_operator();
    agent.pass(402);
    assert_eq!(agent.state(), "Canary");
    let until = |wait: &Value| wait["until"].as_str().unwrap()[..10].to_owned();
    let shown = agent.status_of(Agent::KIND, "agent");
    assert_eq!(
        [&agent.status()["waitingFor"], &shown["waitingFor"]].map(until),
        ["2027-01-15", "2027-01-16"]
    );
    agent.pass(1);
    assert_eq!(agent.state(), "Running");

    agent.pass(600);
    agent.deploy("agent:3");
    agent.pass(10);
    assert_eq!(until(&agent.status()["waitingFor"]), "2027-01-16", "at rest it has caught up");
}
