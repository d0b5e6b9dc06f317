//! A crash, or a lost reply, at each write of a first deployment, a promotion and a rollback.

use std::collections::BTreeSet;

use super::*;

/// What differs between two runs that end the same.
const INCIDENTAL: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "managedFields",
    "observedGeneration",
    "observedTargetGeneration",
    "measurements",
    "since",
];

fn essence(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !INCIDENTAL.contains(&name.as_str()))
            .map(|(name, it)| (name.clone(), essence(it)))
            .collect(),
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => json!("a time"),
        other => other.clone(),
    }
}

/// The objects at the end, and whether there were enough writes to meet the fault.
fn play<S: Subject>(
    start: &S,
    strategy: &str,
    spared: usize,
    fault: WriteFault,
) -> (Vec<Value>, bool) {
    let mut subject = start.clone();
    subject.spoil_write(spared, fault);
    subject
        .wait(3600)
        .unwrap_or_else(|failure| panic!("{strategy}, {fault:?} after {spared} writes: {failure}"));
    (subject.objects().iter().map(essence).collect(), !subject.has_fault_planned())
}

/// The faults come after the last of the `tags` is deployed.
fn ends_as_if_undisturbed<S: Subject>(tags: &[&str]) {
    let mut cases = 0;
    for strategy in BTreeSet::from_iter(S::SCRIPTED) {
        let mut start = S::applied(strategy);
        for (index, tag) in tags.iter().enumerate() {
            if index > 0 {
                start.wait(3600).unwrap();
            }
            start.deploy(tag);
        }
        let (expected, _) = play(&start, strategy, usize::MAX, WriteFault::Crash);
        for fault in [WriteFault::Crash, WriteFault::LostReply] {
            for spared in 0.. {
                let (objects, was_met) = play(&start, strategy, spared, fault);
                if !was_met {
                    assert!(spared > 4, "{strategy} makes only {spared} writes");
                    break;
                }
                for (object, expected) in objects.iter().zip(&expected) {
                    assert!(
                        object == expected,
                        "{strategy}, {fault:?} after {spared} writes:\n{object}\nis not\n{expected}"
                    );
                }
                assert_eq!(
                    objects.len(),
                    expected.len(),
                    "{strategy}, {fault:?} after {spared} writes"
                );
                cases += 1;
            }
        }
    }
    println!("{} {tags:?}: {cases} cases", S::KIND);
}

macro_rules! at_each_write {
    ($($name:ident: $subject:ty, $tags:expr;)*) => {
        $(#[test]
        fn $name() {
            ends_as_if_undisturbed::<$subject>(&$tags);
        })*
    };
}

at_each_write! {
    of_a_canarys_adoption: crate::shop::Shop, ["1"];
    of_a_canarys_promotion: crate::shop::Shop, ["1", "2"];
    of_a_canarys_rollback: crate::shop::Shop, ["1", "fail"];
    of_a_rollouts_first_revision: crate::rollout::App, ["1"];
    of_a_rollouts_promotion: crate::rollout::App, ["1", "2"];
    of_a_rollouts_abort: crate::rollout::App, ["1", "fail"];
    of_a_daemon_sets_first_revision: crate::daemonset::Agent, ["1"];
    of_a_daemon_sets_update: crate::daemonset::Agent, ["1", "2"];
    of_a_daemon_sets_bad_revision: crate::daemonset::Agent, ["1", "crash"];
}
