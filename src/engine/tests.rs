//! The engine's own rules, on a machine that knows nothing of releases.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use super::{Answer, Ask, WebhookCall};
use crate::http::Endpoint;
use crate::object::kind::{CANARY, SERVICE};
use crate::object::{Change, Child, EventType, Key, Order, Unreadable};

/// Wants `{"spec": {"v": 1}}` in three children, polls one probe, and panics if told to.
struct Toy;

impl Machine for Toy {
    type Observed = Vec<Child>;
    type Next = ();

    const KIND: &'static Kind = &CANARY;
    const MANAGER: &'static str = "toy";

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Vec<Child>> {
        assert!(owner.name() != "cursed", "a bug");
        ["shrink", "route", "grow"]
            .iter()
            .map(|name| cluster.child(Key::new(&SERVICE, "n", name)).ok())
            .collect()
    }

    fn advance(&self, _: &Vec<Child>, pass: &mut Pass<'_>) {
        let probe = Probe::Webhook(WebhookCall {
            endpoint: Endpoint::parse("http://p").unwrap(),
            payload: Value::Null,
            timeout: Duration::from_secs(1),
            retries: 0,
        });
        pass.ask(Ask { id: "poll".into(), probe, repeat: Some(Duration::from_secs(10)) });
        pass.events.push(Event::new(EventType::Normal, "Moved", "moved"));
    }

    fn status(&self, _: &Vec<Child>, (): &(), _: Time) -> Value {
        json!({"phase": "Done"})
    }

    fn render(&self, children: &Vec<Child>, (): &()) -> Vec<Wanted> {
        let orders = [Order::Shrink, Order::Route, Order::Grow];
        children
            .iter()
            .zip(orders)
            .map(|(child, order)| child.with(order, json!({"spec": {"v": 1}})))
            .collect()
    }
}

/// Every child exists at this version, and never takes our field.
struct Stubborn(&'static str);

impl Cluster for Stubborn {
    fn get(&self, _: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(Some(json!({"metadata": {"resourceVersion": self.0}, "spec": {"v": 2}}).into()))
    }

    fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
        Ok(Vec::new())
    }
}

fn at(seconds: i64) -> Time {
    Time::from_unix_millis(seconds * 1000)
}

/// The names written, and the effects, when the write of `failing` fails.
fn pass(
    driver: &mut Driver,
    owner: &str,
    version: &'static str,
    failing: &str,
    now: Time,
) -> (Vec<String>, Effects) {
    let owner = json!({"metadata": {"name": owner, "resourceVersion": "1"}}).into();
    let mut plan = driver.plan(&Toy, &owner, &Stubborn(version), now);
    let mut names = Vec::new();
    while let Some(write) = plan.next() {
        names.push(write.key.name.clone());
        plan.report(if write.key.name == failing {
            Err(WriteError::Failed("no".into()))
        } else {
            Ok("2".into())
        });
    }
    (names, driver.finish(plan, now))
}

fn first_pass(failing: &str) -> (Vec<String>, Effects) {
    pass(&mut Driver::default(), "owner", "1", failing, at(0))
}

#[test]
fn writes_go_status_grow_route_shrink() {
    assert_eq!(first_pass("").0, ["owner", "grow", "route", "shrink"]);
}

#[test]
fn nothing_follows_from_a_status_that_was_not_stored() {
    let (names, effects) = first_pass("owner");
    assert_eq!(names, ["owner"]);
    assert!(effects.start.is_empty() && effects.wake.is_some());
    assert!(effects.events.iter().all(|event| event.reason == "WriteFailed"));
}

#[test]
fn a_failed_grow_does_not_block_the_route_but_a_failed_route_blocks_the_shrink() {
    assert_eq!(first_pass("grow").0, ["owner", "grow", "route", "shrink"]);
    assert_eq!(first_pass("route").0, ["owner", "grow", "route"]);
}

#[test]
fn a_route_that_needs_no_change_is_confirmed_before_a_shrink() {
    // Only the route stays at the version that its patch led to, which is then not sent again.
    let (mut driver, owner) = (Driver::default(), json!({"metadata": {"name": "owner"}}).into());
    let mut plan = driver.plan(&Toy, &owner, &Stubborn("1"), at(0));
    for version in ["2", "0", "2", "0"] {
        plan.report(Ok(version.into()));
    }
    driver.finish(plan, at(0));
    let mut plan = driver.plan(&Toy, &owner, &Stubborn("2"), at(0));
    assert_eq!(plan.queue[2].1.change, Change::Confirm { version: "2".to_owned() });
    for result in [Ok("2".into()), Ok("3".into()), Err(WriteError::Stale)] {
        plan.report(result);
    }
    assert_eq!(plan.next(), None);
    let when_unanswered = pass(&mut driver, "owner", "2", "route", at(0)).0;
    assert_eq!(when_unanswered, ["owner", "grow", "route"]);
}

#[test]
fn after_an_outage_only_growth_and_urgent_routes_can_go_ahead() {
    let owner = json!({"metadata": {"name": "owner", "resourceVersion": "1"}}).into();
    let held = |is_urgent: bool, growth: Value| {
        let mut plan =
            Plan { is_urgent, ..Driver::default().plan(&Toy, &owner, &Stubborn("1"), at(0)) };
        plan.queue[1].1.change = Change::Patch(json!({"spec": growth}));
        let mut names = Vec::new();
        while let Some(write) = plan.next() {
            names.extend(plan.next_needs_followers().then(|| write.key.name.clone()));
            plan.report(Ok("2".into()));
        }
        names
    };
    assert_eq!(held(false, json!({"replicas": 2})), ["route", "shrink"]);
    assert_eq!(held(true, json!({"replicas": 2})), ["shrink"]);
    assert_eq!(held(true, json!({"template": {}})), ["grow", "shrink"]);
}

#[test]
fn a_field_that_admission_rewrites_is_not_sent_again_until_the_object_changes() {
    let mut driver = Driver::default();
    pass(&mut driver, "owner", "1", "", at(0));
    assert_eq!(pass(&mut driver, "owner", "2", "", at(0)).0, ["owner"]);
    assert_eq!(pass(&mut driver, "owner", "3", "", at(0)).0.len(), 4);
}

#[test]
fn a_poll_repeats_an_interval_after_its_answer_and_never_overlaps() {
    let mut driver = Driver::default();
    let (ticket, _) = pass(&mut driver, "owner", "1", "", at(0)).1.start.remove(0);
    assert!(pass(&mut driver, "owner", "1", "", at(50)).1.start.is_empty());
    driver.answer(ticket, Answer::Delivery(Ok(())), at(50));
    let waiting = pass(&mut driver, "owner", "1", "", at(51)).1;
    assert_eq!((waiting.start.len(), waiting.wake), (0, Some(at(60))));
    assert_eq!(pass(&mut driver, "owner", "1", "", at(60)).1.start.len(), 1);
}

#[test]
fn a_panic_becomes_one_warning_and_a_retry() {
    let mut driver = Driver::default();
    let (names, effects) = pass(&mut driver, "cursed", "1", "", at(0));
    assert!(names.is_empty() && effects.wake.is_some());
    assert!(effects.events[0].message.contains("a bug"));
    assert!(pass(&mut driver, "cursed", "1", "", at(1)).1.events.is_empty());
}

/// Wants a label on the object itself, and has its last write failure for a status.
struct Vain;

impl Machine for Vain {
    type Observed = Child;
    type Next = Value;

    const KIND: &'static Kind = &CANARY;
    const MANAGER: &'static str = "vain";

    fn observe(&self, owner: &Object, _: &dyn Cluster) -> Option<Child> {
        let key = Key::new(&CANARY, owner.namespace(), owner.name());
        Some(Child { key, live: Some(owner.clone()) })
    }

    fn advance(&self, _: &Child, pass: &mut Pass<'_>) -> Value {
        json!({"failure": pass.write_failure.unwrap_or_default()})
    }

    fn status(&self, _: &Child, status: &Value, _: Time) -> Value {
        status.clone()
    }

    fn render(&self, owner: &Child, _: &Value) -> Vec<Wanted> {
        vec![owner.with(Order::Grow, json!({"metadata": {"labels": {"vain": "yes"}}}))]
    }
}

#[test]
fn a_denied_edit_of_the_object_itself_stays_in_the_status_and_is_tried_ever_less_often() {
    let (mut driver, mut owner) = (Driver::default(), json!({"metadata": {"name": "owner"}}));
    let (mut statuses, mut last_wake) = (Vec::new(), None);
    for _ in 0..8 {
        let mut plan = driver.plan(&Vain, &owner.clone().into(), &Stubborn("1"), at(0));
        while let Some(write) = plan.next() {
            plan.report(match write.change {
                Change::PatchStatus(_) => Ok("2".into()),
                _ => Err(WriteError::Failed("denied".into())),
            });
        }
        let effects = driver.finish(plan, at(0));
        if let Some(status) = effects.status {
            statuses.push(status["failure"] != "");
            owner["status"] = status;
        }
        last_wake = effects.wake;
    }
    assert_eq!((statuses, last_wake), (vec![false, true], Some(at(4))));
}

/// Counts its passes in its status, up to three, and waits for pods. It makes a call if annotated.
struct Counter;

impl Machine for Counter {
    type Observed = Object;
    type Next = ();

    const KIND: &'static Kind = &CANARY;
    const MANAGER: &'static str = "toy";

    fn observe(&self, owner: &Object, _: &dyn Cluster) -> Option<Object> {
        Some(owner.clone())
    }

    fn advance(&self, owner: &Object, pass: &mut Pass<'_>) {
        if owner.annotation("call").is_some() {
            Toy.advance(&Vec::new(), pass);
            pass.events.clear();
        }
    }

    fn status(&self, owner: &Object, (): &(), _: Time) -> Value {
        let count = 3.min(owner.count("/status/count") + 1);
        json!({"phase": "Counting", "count": count, "waitingFor": {"reason": "CanaryPods"}})
    }

    fn render(&self, _: &Object, (): &()) -> Vec<Wanted> {
        Vec::new()
    }
}

/// The count that a pass stores, if any, and the millisecond at which it asks for the next.
fn count(driver: &mut Driver, owner: &Value, millis: i64) -> (Option<u64>, Option<i64>) {
    let now = Time::from_unix_millis(millis);
    let mut plan = driver.plan(&Counter, &owner.clone().into(), &Stubborn("1"), now);
    plan.report(Ok("9".into()));
    let Effects { status, wake, .. } = driver.finish(plan, now);
    (status.and_then(|it| it["count"].as_u64()), wake.map(Time::unix_millis))
}

fn counting(version: &str) -> Value {
    json!({"metadata": {"resourceVersion": version}, "status": {"phase": "Counting"}})
}

#[test]
fn statuses_in_quick_succession_are_stored_as_one() {
    let (driver, owner) = (&mut Driver::default(), counting("1"));
    let passes = [0, 0, 0, 0, 100, 250].map(|millis| count(driver, &owner, millis));
    let [again, later] = [0, 250].map(|wake| (None, Some(wake)));
    assert_eq!(passes, [again, again, again, later, later, (Some(3), None)]);
}

#[test]
fn a_change_to_the_object_drops_its_draft_and_does_not_put_off_the_write() {
    let driver = &mut Driver::default();
    assert_eq!(count(driver, &counting("1"), 0).0, None);
    assert_eq!(count(driver, &counting("2"), 200).0, None);
    assert_eq!(count(driver, &counting("3"), 250).0, Some(1));
}

#[test]
fn a_status_is_stored_at_once_if_a_client_or_a_call_goes_by_it() {
    for change in [
        json!({"status": {"phase": "Other"}}),
        json!({"status": {"observedGeneration": 1}}),
        json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        json!({"metadata": {"annotations": {"call": ""}}}),
    ] {
        let owner = crate::base::fields::keeping(&change, &counting("1"));
        assert_eq!(count(&mut Driver::default(), &owner, 0).0, Some(1), "{change}");
    }
}
