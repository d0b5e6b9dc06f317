//! Commands that wait for the operator, and commands that come back with a saved manifest.

use super::*;

impl Release {
    /// Gives these while the operator is away for this many seconds, which then pass.
    fn queue(&mut self, verbs: &[&str], seconds: u64) {
        self.sim.stop_operator_for(Duration::from_secs(seconds));
        let revision = text(&self.status()["revision"]);
        verbs.iter().for_each(|verb| give(&mut self.sim, self.kind, self.name, verb, &revision));
        let pending = self.after(seconds - 1)["pendingCommands"].take();
        let expected = verbs.iter().map(|verb| json!({"command": verb, "revision": revision}));
        assert_eq!(pending, expected.collect::<Value>());
        assert_eq!(self.after(1)["pendingCommands"], json!([]));
    }

    fn by_hand(&mut self, given: &str) {
        self.annotate(json!({"penstock.dev/command": given}));
    }

    fn annotate(&mut self, annotations: Value) {
        self.sim.patch(self.kind, self.name, &json!({"metadata": {"annotations": annotations}}));
    }

    /// The verb of each command that was answered, and whether it was taken.
    fn replies(&self) -> Vec<(&str, bool)> {
        let events = self.sim.events().iter().filter(|it| it.reason.starts_with("Command"));
        events.map(|it| (it.message.split(' ').nth(2).unwrap(), !it.warning)).collect()
    }
}

#[test]
fn queued_commands_are_answered_in_order_and_once() {
    each(|mut release| {
        release.deploy("app:2");
        release.queue(&["resume", "pause", "resume", "pause"], 10);
        release.sim.restart_operator();
        assert_eq!(release.after(HOUR)["heldBy"], "pause");
        let expected = [("resume", false), ("pause", true), ("resume", true), ("pause", true)];
        assert_eq!(release.replies(), expected);
    });
}

#[test]
fn nothing_that_is_queued_around_an_abort_defeats_it() {
    let queues: [&[&str]; 4] = [
        &["abort", "pause"],
        &["promote-full", "abort"],
        &["abort", "retry", "promote-full"],
        &["resume", "promote", "promote", "abort", "resume"],
    ];
    for verbs in queues {
        each(|mut release| {
            release.deploy("app:2");
            // Every pause runs out meanwhile.
            release.queue(verbs, HOUR);
            release.ends_as("Failed", ":1");
            let expected: Vec<_> = verbs.iter().map(|verb| (*verb, *verb == "abort")).collect();
            assert_eq!(release.replies(), expected);
        });
    }
}

#[test]
fn an_abort_calls_off_a_retry_that_is_still_queued() {
    each(|mut release| {
        release.deploy("app:2");
        release.give("abort");
        release.queue(&["retry", "abort"], 10);
        release.ends_as("Failed", ":1");
    });
}

#[test]
fn a_command_given_by_hand_keeps_its_place_in_the_queue() {
    each(|mut release| {
        let revision = text(&release.deploy("app:2")["revision"]);
        release.by_hand(&format!("pause {revision} 1"));
        give(&mut release.sim, release.kind, release.name, "resume", &revision);
        release.by_hand(&format!("pause {revision} 2"));
        assert_eq!(release.after(HOUR)["heldBy"], "pause");
        assert_eq!(release.replies(), [("pause", true), ("resume", true), ("pause", true)]);
        let last = &release.sim.get(release.kind, release.name)["status"]["lastCommand"];
        assert_eq!(*last, json!({"given": format!("pause {revision} 2")}));
    });
}

#[test]
fn a_revision_that_the_operator_has_not_seen_can_be_aborted() {
    each(|mut release| {
        release.apply("app:2");
        give(&mut release.sim, release.kind, release.name, "abort", "latest");
        release.ends_as("Failed", ":1");
        assert!(release.give_for("retry", &json!("latest")).contains("the revision is now"));
    });
}

#[test]
fn a_saved_manifest_does_not_give_its_command_again() {
    for is_by_hand in [true, false] {
        each(|mut release| {
            let revision = text(&release.deploy("app:2")["revision"]);
            let say = |release: &mut Release, verb: &str, word: u32| {
                match is_by_hand {
                    true => release.by_hand(&format!("{verb} {revision} {word}")),
                    false => _ = release.give(verb),
                }
                release.after(MINUTE);
                release.sim.get(release.kind, release.name)["metadata"]["annotations"].take()
            };
            say(&mut release, "abort", 1);
            let saved = say(&mut release, "retry", 2);
            say(&mut release, "abort", 3);
            release.annotate(saved);
            release.ends_as("Failed", ":1");
            assert_eq!(release.replies()[3..], [("retry", false)]);
        });
    }
}

#[test]
fn a_command_that_was_answered_before_there_was_a_log_stays_answered() {
    each(|mut release| {
        let revision = text(&release.deploy("app:2")["revision"]);
        release.by_hand(&format!("pause {revision} 1"));
        release.after(MINUTE);
        release.sim.patch(release.kind, release.name, &json!({"status": {"commandLog": null}}));
        assert_eq!(release.give("resume"), "");
        release.ends_as("Succeeded", ":2");
        assert_eq!(release.replies(), [("pause", true), ("resume", true)]);
    });
}
