use super::*;

#[test]
fn an_undo_needs_no_steps_writes_no_template_and_lasts_until_the_template_changes() {
    each(|mut release| {
        release.release("2");
        let template = |it: &Release| it.sim.get(it.holder(), it.name)["spec"]["template"].take();
        let (applied, queries) = (template(&release), release.sim.queries().len());
        assert_eq!(release.give("undo"), "");
        release.after(QUICK);
        assert_eq!(release.live(), "1");
        release.rests_as("Failed", "1");
        assert_eq!((template(&release), release.sim.queries().len()), (applied, queries));
        assert!(text(&release.status()["cause"]).contains("stays live until the template changes"));
        assert!(release.stored()["conditions"].to_string().contains("Stalled"));
        assert_eq!(release.results(), ["Succeeded", "Undone", "Succeeded"]);
        assert!(release.give("undo").contains("gone back already"));

        // What Git does next is no release, or an ordinary one.
        release.apply("1");
        release.rests_as("Succeeded", "1");
        assert_eq!(release.results().len(), 3);
        release.apply("2");
        assert_eq!(release.after(QUICK)["result"], "Underway");
        release.rests_as("Succeeded", "2");
    });
}

#[test]
fn a_retry_after_an_undo_is_never_ready_before_its_revision_runs() {
    each(|mut release| {
        release.release("2");
        assert_eq!(release.give("undo"), "");
        release.rests_as("Failed", "1");
        let before = release.sim.writes().len();
        assert_eq!(release.give("retry"), "");
        let own = release.sim.writes()[before..].iter().filter(|write| write.kind == release.kind);
        let statuses = own.map(|write| &write.object["status"]);
        let conditions = statuses.filter_map(|status| status["conditions"].as_array()).flatten();
        let ready = Vec::from_iter(conditions.filter(|it| it["type"] == "Ready"));
        assert!(!ready.is_empty() && ready.iter().all(|it| it["status"] == "False"), "{ready:?}");
        release.rests_as("Succeeded", "2");
    });
}

#[test]
fn applying_the_revision_before_is_as_fast_and_applying_the_bad_one_again_is_not() {
    each(|mut release| {
        release.release("2");
        release.apply("1");
        release.after(QUICK);
        assert_eq!(release.live(), "1");
        release.rests_as("Succeeded", "1");
        assert_eq!(release.stored()["history"]["latest"]["trigger"], "Revert");
        assert_eq!(release.stored()["history"]["totals"]["recoveries"], 1);
        release.apply("2");
        release.after(QUICK);
        assert_ne!(release.live(), "2");
        release.rests_as("Succeeded", "2");
    });
}

#[test]
fn an_undo_goes_to_any_promoted_revision_and_a_retry_ends_it() {
    each(|mut release| {
        assert!(release.give("undo").contains("no earlier revision"));
        ["2", "fail", "3", "4"].into_iter().for_each(|tag| release.release(tag));
        assert!(release.give("undo to=3").contains("was not promoted"));
        assert!(release.give("undo to=5").contains("already"));
        assert_eq!(release.give("undo to=2"), "");
        release.rests_as("Failed", "2");
        assert!(release.give("undo to=5").contains("retry it"));
        assert_eq!(release.give("undo to=1"), "");
        release.rests_as("Failed", "1");
        assert_eq!(release.give("retry"), "");
        assert_eq!(release.after(QUICK)["result"], "Underway");
        release.rests_as("Succeeded", "4");
    });
}

#[test]
fn an_undo_in_mid_release_is_an_abort_and_one_after_a_rollback_goes_no_further() {
    each(|mut release| {
        release.release("2");
        release.apply("3");
        release.after(20);
        assert_eq!(release.give("undo"), "");
        release.rests_as("Failed", "2");
        assert!(release.give("undo").contains("gone back already"));
        assert_eq!(release.give("undo to=1"), "");
        release.rests_as("Failed", "1");
        release.release("4");
        release.rests_as("Succeeded", "4");
    });
}

#[test]
fn a_revert_that_is_called_off_leaves_the_live_revision_the_way_back() {
    each(|mut release| {
        ["2", "3"].into_iter().for_each(|tag| release.release(tag));
        release.apply("2");
        release.after(0);
        // A fleet has gone back as soon as it is told to.
        if release.give("abort").is_empty() {
            release.release("4");
            assert_eq!(release.give("undo"), "");
            release.rests_as("Failed", "3");
        } else {
            assert_ne!(release.kind, "Canary");
        }
    });
}

#[test]
fn a_retry_calls_off_an_undo_that_has_yet_to_end() {
    each(|mut release| {
        release.release("2");
        let revision = text(&release.status()["revision"]);
        release.sim.limit_ready_pods("shop-primary", Some(1));
        release.sim.give(release.kind, release.name, "undo", &revision);
        release.after(0);
        assert_eq!(release.give("retry"), "");
        release.sim.limit_ready_pods("shop-primary", None);
        release.rests_as("Succeeded", "2");
    });
}

#[test]
fn a_history_that_begins_in_mid_release_has_a_way_back() {
    each(|mut release| {
        release.release("2");
        release.apply("3");
        release.after(20);
        release.sim.patch(release.kind, release.name, &json!({"status": {"history": null}}));
        let records = release.sim.list("ControllerRevision");
        for record in records {
            release.sim.delete("ControllerRevision", &text(&record["metadata"]["name"]));
        }
        release.after(RELEASE);
        assert_eq!(release.results(), ["Succeeded", "Succeeded"]);
        assert_eq!(release.give("undo"), "");
        release.rests_as("Failed", "2");
        release.apply("2");
        release.rests_as("Succeeded", "2");
        assert_eq!(release.results().len(), 3, "the template in the record is the one that ran");
    });
}
