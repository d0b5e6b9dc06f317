use penstock::sim::{Milestone, Prometheus};

use super::*;

fn guard(release: &mut Release, length: Value) {
    let annotations = json!({"penstock.dev/guard": length});
    release.sim.patch(
        release.kind,
        release.name,
        &json!({"metadata": {"annotations": annotations}}),
    );
}

/// In the guard of revision 2.
fn guarding(test: impl Fn(Release)) {
    each(|mut release| {
        guard(&mut release, json!("15m"));
        release.release("2");
        let status = release.status();
        assert!(status["result"] == "Succeeded" && status["guard"].is_object(), "{status:#}");
        test(release);
    });
}

#[test]
fn a_good_revision_is_measured_for_that_long_and_then_costs_nothing() {
    guarding(|mut release| {
        let queries = release.sim.queries().len();
        assert!(release.after(10 * MINUTE)["guard"].is_object());
        let asked = &release.sim.queries()[queries..];
        assert!((18..=22).contains(&asked.len()), "{asked:?}");
        assert!(release.kind != "Canary" || asked.iter().all(|it| it.contains("shop-primary")));
        assert!(release.after(5 * MINUTE)["guard"].is_null());
        assert_eq!(release.said("has passed its guard"), 1);
        release.rests_as("Succeeded", "2");
    });
}

#[test]
fn a_revision_that_goes_bad_is_taken_back_once() {
    each(|mut release| {
        release.release("2");
        guard(&mut release, json!("15m"));
        release.release("3");
        // The revision before is no better by this measure, and must stay all the same.
        release.sim.set_prometheus(Prometheus::Value(50.0));
        release.after(2 * MINUTE);
        assert_eq!(release.live(), "2");
        release.rests_as("Failed", "2");
        assert!(text(&release.status()["cause"]).contains("failed its guard"));
        assert_eq!(release.results(), ["Succeeded", "Succeeded", "Failed", "Succeeded"]);
        let failed = release.archived(3);
        assert!(
            failed["step"] == "guard" && failed["metrics"].to_string().contains("50"),
            "{failed:#}"
        );
        let events = release.sim.events().iter();
        assert_eq!(events.filter(|it| it.milestone == Some(Milestone::Failed)).count(), 1);
        let template = release.sim.get(release.holder(), release.name)["spec"]["template"].take();
        assert!(text(&template["spec"]["containers"][0]["image"]).ends_with(":3"));
        assert!(release.give("undo to=3").contains("was not promoted"));
    });
}

#[test]
fn a_provider_that_is_down_or_has_no_data_undoes_nothing() {
    for state in [Prometheus::Down, Prometheus::NoSeries, Prometheus::NoTraffic] {
        guarding(|mut release| {
            release.sim.set_prometheus(state);
            assert!(release.after(5 * MINUTE)["guard"]["setback"].is_string(), "{state:?}");
            release.rests_as("Succeeded", "2");
            assert!(release.status()["guard"].is_null());
        });
    }
}

#[test]
fn a_guard_does_not_end_while_its_checks_fail_and_outlasts_a_restart() {
    guarding(|mut release| {
        let until = release.status()["guard"]["until"].take();
        release.sim.restart_operator();
        let mut ahead = Release { sim: release.sim.clone(), ..release };
        let left = (0..).take_while(|_| ahead.after(5)["guard"].is_object()).count() as u64 * 5;
        // Time for one check of the two that must fail. A run measures out of step with the guard.
        let last = if release.kind == "Rollout" { 40 } else { 20 };
        assert_eq!(release.after(left - last)["guard"]["until"], until);
        release.sim.set_prometheus(Prometheus::Value(50.0));
        release.rests_as("Failed", "1");
    });
}

#[test]
fn another_revision_or_the_annotation_going_ends_the_guard() {
    guarding(|mut release| {
        let mut other = Release { sim: release.sim.clone(), ..release };
        guard(&mut other, Value::Null);
        other.sim.set_prometheus(Prometheus::Value(50.0));
        other.rests_as("Succeeded", "2");

        release.apply("1");
        release.after(QUICK);
        release.sim.set_prometheus(Prometheus::Value(50.0));
        release.rests_as("Succeeded", "1");
    });
}

#[test]
fn a_length_that_cannot_be_read_is_reported_and_still_guards() {
    each(|mut release| {
        guard(&mut release, json!("a while"));
        release.release("leak");
        release.rests_as("Failed", "1");
        assert_eq!(release.said("such as 15m"), 1);
    });
}
