use super::*;

const NAMES: [&str; 3] = ["api", "agent", "web"];

/// One member in each of three waves.
fn chain(sorts: [&'static str; 3], spec: Value) -> Site {
    let mut site = Site::default();
    NAMES.into_iter().zip(sorts).for_each(|(name, sort)| site.add(name, sort));
    site.group(&[&["api"], &["agent"], &["web"]], spec);
    site.pass(90);
    assert_eq!(site.condition("Ready")["status"], "True", "{}", site.report());
    site
}

/// Each kind gets each place.
fn each_chain(spec: Value, test: impl Fn(Site)) {
    for sorts in [
        ["routed", "eds", "canary"],
        ["canary", "blue-green", "eds"],
        ["eds", "canary-blue-green", "basic"],
    ] {
        test(chain(sorts, spec.clone()));
    }
}

fn usual() -> Site {
    chain(["routed", "eds", "canary"], json!({}))
}

impl Site {
    fn of_group(&self) -> Value {
        self.get(GROUP, "shop")["status"].take()
    }

    fn condition(&self, kind: &str) -> Value {
        let status = self.of_group();
        status["conditions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["type"] == kind)
            .cloned()
            .unwrap_or_default()
    }

    fn states(&self) -> Vec<String> {
        self.of_group()["members"].as_array().unwrap().iter().map(|it| text(&it["state"])).collect()
    }

    /// Last wave first, five seconds apart.
    fn sync(&mut self, tags: [&str; 3]) {
        for (name, tag) in NAMES.into_iter().zip(tags).rev() {
            self.push(name, tag);
            self.pass(5);
        }
    }

    /// Every combination of tags that the members go through.
    fn story(&mut self, seconds: u64) -> Vec<String> {
        let mut seen: Vec<String> = Vec::new();
        for _ in 0..seconds / 2 {
            seen.push(self.members.iter().map(|it| self.tags(it.0)).collect::<Vec<_>>().join(", "));
            self.pass(2);
        }
        seen.dedup();
        seen
    }
}

#[test]
fn waves_go_in_order_however_a_sync_arrives() {
    each_chain(json!({}), |mut site| {
        site.sync(["2", "2", "2"]);
        let wait = site.waits_for("web");
        assert!(
            wait.starts_with("ReleaseGroup shop, which waits for ")
                && wait.ends_with("/api of wave 1 to be promoted"),
            "{wait}"
        );
        assert_eq!(
            (site.states(), site.condition("Reconciling")["status"].take()),
            (vec!["Releasing".to_owned(), "Waiting".into(), "Waiting".into()], json!("True"))
        );
        site.until("the second wave", |it| it.tags("agent") != "1");
        assert_eq!(
            (site.status_of(site.kind("api"), "api")["result"].take(), site.tags("web")),
            (json!("Succeeded"), "1".into())
        );
        site.until("the third wave", |it| it.tags("web") != "1");
        assert_eq!(site.status_of(site.kind("agent"), "agent")["result"], "Succeeded");
        site.rests_with(&["2", "2", "2"]);
        assert_eq!(
            (site.of_group()["phase"].take(), site.states()),
            (json!("Succeeded"), vec!["Promoted".to_owned(); 3])
        );
        assert_eq!(
            (site.condition("Ready")["status"].take(), site.said("RoundStarted").len()),
            (json!("True"), 1)
        );
    });
}

#[test]
fn a_member_with_nothing_to_release_holds_nobody_up() {
    let mut site = usual();
    site.push("web", "2");
    assert_eq!(site.status_of(GROUP, "shop")["result"], "Unseen");
    site.pass(29);
    assert_eq!(
        (site.tags("web"), site.waits_for("web")),
        ("1".into(), "ReleaseGroup shop, which waits for the rest of this sync to arrive".into())
    );
    site.pass(2);
    assert_eq!(site.tags("web"), "1 2");
    site.rests_with(&["1", "1", "2"]);
}

#[test]
fn a_change_that_comes_late_still_stops_a_later_wave() {
    let mut site = usual();
    site.push("web", "2");
    site.until("traffic", |it| it.reach("web") == 30);
    site.push("api", "2");
    site.until("its promotion", |it| {
        it.status("api")["history"]["latest"]["result"] == "Succeeded"
            && it.tags("api").ends_with('2')
            && it.status("api")["history"]["latest"]["number"] == 2
    });
    assert_eq!(site.reach("web"), 30);
    site.rests_with(&["2", "1", "2"]);
}

#[test]
fn in_lockstep_none_is_promoted_until_all_are_ready() {
    for (sort, tag) in SORTS.into_iter().flat_map(|sort| [(sort, "2"), (sort, "fail")]) {
        let mut site = Site::with(sort);
        site.add("slow", "canary");
        site.edit("slow", json!({"spec": {"analysis": {"interval": "2m"}}}));
        site.group(&[&["app", "slow"]], json!({}));
        site.pass(90);
        site.push("app", "2");
        site.pass(10);
        site.push("slow", tag);
        site.pass(200);
        assert_eq!(
            site.waits_for("app"),
            "ReleaseGroup shop, which waits for canary/slow to be ready for its promotion too",
            "{sort}"
        );
        assert!(site.reach("app") < 100, "{sort}");
        site.rests_with(&[if tag == "2" { "2" } else { "1" }; 2]);
    }
}

#[test]
fn a_failure_stops_later_waves_and_by_default_leaves_earlier_ones() {
    each_chain(json!({}), |mut site| {
        site.sync(["2", "fail", "2"]);
        let story = site.story(400);
        assert!(story.iter().all(|it| it.ends_with(", 1")), "{story:?}");
        site.rests_with(&["2", "1", "1"]);
        assert_eq!(
            (site.of_group()["phase"].take(), site.states()),
            (json!("Failed"), ["Promoted", "Failed", "Waiting"].map(String::from).into())
        );
        assert!(
            text(&site.condition("Stalled")["message"]).contains("/agent failed: "),
            "{}",
            site.report()
        );
        assert!(
            site.waits_for("web").contains("a retry or another revision, since"),
            "{}",
            site.report()
        );
        site.push("agent", "3");
        site.rests_with(&["2", "3", "2"]);
    });
}

#[test]
fn rollback_all_undoes_in_reverse_and_a_fix_brings_all_back() {
    each_chain(json!({"rollback": "All"}), |mut site| {
        site.sync(["2", "2", "fail"]);
        site.until("the last wave", |it| it.tags("web") != "1");
        let story = site.story(400);
        let has_gone_back =
            |at: usize| story.iter().position(|it| it.split(", ").nth(at) == Some("1")).unwrap();
        let begins_back =
            |at: usize| story.iter().rposition(|it| it.split(", ").nth(at) == Some("2")).unwrap();
        assert!(
            has_gone_back(2) <= begins_back(1) + 1 && has_gone_back(1) <= begins_back(0) + 1,
            "{story:?}"
        );
        site.rests_with(&["1", "1", "1"]);
        assert_eq!(site.states(), ["RolledBack", "RolledBack", "Failed"]);
        site.push("web", "3");
        site.rests_with(&["2", "2", "3"]);
        assert_eq!(site.condition("Ready")["status"], "True");
    });
}

#[test]
fn a_revert_of_the_whole_sync_ends_a_failure() {
    each_chain(json!({"rollback": "All"}), |mut site| {
        site.sync(["2", "fail", "2"]);
        site.rests_with(&["1", "1", "1"]);
        ["agent", "api", "web"].iter().for_each(|name| {
            site.push(name, "1");
            site.pass(5)
        });
        assert_eq!(site.story(120), ["1, 1, 1"]);
        assert_eq!(site.condition("Ready")["status"], "True", "{}", site.report());
    });
}

#[test]
fn a_guard_that_fails_after_the_round_takes_it_back() {
    let mut site = chain(["routed", "eds", "canary"], json!({"rollback": "All"}));
    site.rule("usual", json!({"defaults": {"guard": "5m"}}));
    site.sync(["2", "2", "leak"]);
    site.rests_with(&["1", "1", "1"]);
    assert_eq!(site.said("RoundCompleted").len(), 1);
}

#[test]
fn a_group_can_be_paused_aborted_retried_and_hurried() {
    let mut site = usual();
    assert!(site.say("shop", "abort").starts_with("no release is under way"));
    site.sync(["2", "2", "2"]);
    assert_eq!(site.say("shop", "pause"), "");
    site.pass(600);
    assert_eq!(
        (site.reach("api"), site.of_group()["phase"].take()),
        (30, json!("Paused")),
        "{}",
        site.report()
    );
    assert_eq!(site.say("shop", "abort"), "");
    site.rests_with(&["1", "1", "1"]);
    assert_eq!(site.status("web")["history"]["latest"]["commands"][0]["by"], "releasegroup/shop");
    assert_eq!(site.say("shop", "retry"), "");
    site.until("the first wave", |it| it.reach("api") == 30);
    assert!(
        site.say("agent", "promote")
            .starts_with("no promotion ends its wait for ReleaseGroup shop")
    );
    assert_eq!(site.say("shop", "promote"), "");
    site.pass(5);
    assert_eq!(["api", "agent", "web"].map(|it| site.tags(it)), ["1 2", "1 2", "1"]);
    site.rests_with(&["2", "2", "2"]);
}

#[test]
fn a_missing_member_is_named_and_holds_nobody_up() {
    let mut site = usual();
    site.delete("Rollout", "api");
    site.sync(["2", "2", "2"]);
    site.rests_with(&["", "2", "2"]);
    assert_eq!(
        site.condition("Complete")["message"],
        "Wave 1 selects no release of its own, and holds nobody up"
    );
}

#[test]
fn each_member_that_cannot_go_on_is_named_with_a_way_out() {
    let other = |waves: [&str; 2]| json!({"spec": {"waves": waves.map(|app| json!({"selector": {"matchLabels": {"app": app}}}))}});
    let twice =
        ["0", "1", "2", "0"].map(|wave| json!({"selector": {"matchLabels": {"wave": wave}}}));
    type Mishap<'a> = (&'a dyn Fn(&mut Site), &'a str);
    let mishaps: [Mishap; 5] = [
        (
            &|it| it.delete("Rollout", "api"),
            "rollout/api, which was deleted before it was promoted",
        ),
        (
            &|it| {
                it.edit("api", json!({"spec": {"strategy": {"canary": {"stableService": "none"}}}}))
            },
            "rollout/api, which is refused: ",
        ),
        (
            &|it| it.patch(GROUP, "other", &other(["api", "none"])),
            "rollout/api, which is in two ReleaseGroups, other and shop: take it out of one",
        ),
        (
            &|it| it.patch(GROUP, "other", &other(["web", "api"])),
            "They have it and canary/web in opposite orders, which is a cycle",
        ),
        (
            &|it| it.patch(GROUP, "shop", &json!({"spec": {"waves": twice}})),
            "is in waves 1 and 4 of ReleaseGroup shop, a cycle",
        ),
    ];
    for (mishap, said) in mishaps {
        let mut site = usual();
        site.sync(["2", "2", "1"]);
        mishap(&mut site);
        site.pass(45);
        let wait = site.waits_for("agent");
        assert!(
            wait.contains(said) && wait.ends_with("penstock promote releasegroup/shop -n default"),
            "{}",
            site.report()
        );
        assert_eq!(
            (site.tags("agent"), site.condition("Stalled")["status"].take()),
            ("1".into(), json!("True")),
            "{said}"
        );
        assert_eq!(site.say("shop", "promote"), "");
        site.until("the second wave", |it| it.tags("agent") == "1 2");
    }
}

#[test]
fn a_group_with_a_mistake_lets_nothing_start_and_a_deleted_one_lets_all() {
    let mut site = usual();
    site.patch(GROUP, "shop", &json!({"spec": {"settleTime": "soon"}}));
    site.sync(["2", "2", "2"]);
    site.rests_with(&["1", "1", "1"]);
    assert!(
        site.waits_for("api").contains(r#"a correction, since spec.settleTime is "soon""#),
        "{}",
        site.report()
    );
    site.delete(GROUP, "shop");
    site.rests_with(&["2", "2", "2"]);
}

#[test]
fn the_fix_for_a_first_revision_that_never_came_up_has_its_turn() {
    for sort in ["basic", "eds-bare"] {
        let mut site = Site::default();
        site.add("app", sort);
        site.push("app", "unready");
        site.group(&[&["app"]], json!({}));
        site.pass(60);
        assert_eq!(site.condition("Reconciling")["reason"], "Deploying", "{sort}");
        site.push("app", "2");
        site.rests_with(&["2"]);
    }
}

#[test]
fn a_member_whose_pods_are_late_fails_its_round_once() {
    let mut site = chain(["rollout-bare", "eds", "canary"], json!({}));
    site.sync(["2", "2", "1"]);
    site.until("its promotion", |it| {
        it.status("api")["history"]["live"] == it.status("api")["history"]["wanted"]
    });
    site.push("api", "unready");
    site.rests_with(&["2", "1", "1"]);
    assert_eq!(site.said("RoundFailed").len(), 1);
}

#[test]
fn a_rollback_does_not_bring_back_what_someone_reverted_in_the_round() {
    let mut site = chain(["routed", "eds", "canary"], json!({"rollback": "All"}));
    site.push("agent", "2");
    site.rests_with(&["1", "2", "1"]);
    site.push("api", "2");
    for tag in ["3", "2", "1", "4"] {
        site.push("agent", tag);
        site.pass(3);
    }
    assert_eq!(site.say("shop", "abort"), "");
    site.rests_with(&["1", "1", "1"]);
}

/// `PENSTOCK_RECORD=1` writes the fixture if there is none. One that exists is never rewritten.
#[test]
fn a_round_that_format_1_stored_goes_on() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/group-v1.jsonl");
    let mut site = chain(["routed", "eds", "canary"], json!({"rollback": "All"}));
    if std::env::var_os("PENSTOCK_RECORD").is_some() && !path.exists() {
        site.rule("four-eyes", json!({"approval": {"before": "Promotion"}, "selector": {"matchLabels": {"app": "agent"}}}));
        site.sync(["2", "2", "2"]);
        site.pass(300);
        std::fs::write(
            &path,
            site.objects().iter().map(|it| format!("{it}\n")).collect::<String>(),
        )
        .unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    let stored: Vec<Value> =
        stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    *site = Sim::starting_at(1_800_001_000_000);
    site.restore(&stored);
    site.pass(1);
    assert_eq!(
        (site.states(), site.said("ReleaseHeld").len()),
        (["Promoted", "Releasing", "Waiting"].map(String::from).into(), 0)
    );
    assert_eq!(site.say("agent", "abort"), "");
    site.rests_with(&["1", "1", "1"]);
}
