//! The same releases with steps paced by evidence, ruling out 0.5% bad requests at 5 times the
//! primary's. Counters are sampled at each scrape, so a window has only what a query would find.

use serde_json::{Value, json};

use super::*;
use crate::analysis::compare::Verdict::{Held, NotShownWorse, Overdue, Worse};

/// How long five one-minute steps take on the timer.
const TIMER: f64 = 300.0;

fn paced(rule_out: Value, scrape: u32) -> Rules {
    let wire = json!({"ruleOut": rule_out, "scrapeInterval": format!("{scrape}s")});
    Rules::parse(&serde_json::from_value(wire).unwrap(), Some(99.0), "").unwrap()
}

#[derive(Clone, Copy)]
struct Setup {
    world: World,
    /// Whether the size of a burst is geometric, with the world's as its mean.
    uneven: bool,
    steps: u32,
    scrape: u32,
    interval: u32,
}

const USUAL: Setup = Setup { world: EQUAL, uneven: false, steps: 5, scrape: 5, interval: 10 };
const QUIET: Setup = Setup { world: World { per_second: 20.0, ..EQUAL }, ..USUAL };
const BUSY: Setup = Setup { world: World { per_second: 2000.0, ..EQUAL }, ..USUAL };
const BURSTY: Setup = Setup { world: World { burst: 5, ..EQUAL }, ..USUAL };

/// Percentages of the releases, and their mean length.
#[derive(Debug)]
struct Endings {
    blamed: f64,
    undecided: f64,
    seconds: f64,
}

impl Setup {
    fn worse(self) -> Self {
        Self { world: World { canary: WORSE.canary, ..self.world }, ..self }
    }

    fn side(self, requests: f64, rate: f64, dice: &mut Dice) -> [u64; 2] {
        let size = self.world.burst as f64;
        let bursts = dice.poisson(requests * rate / size);
        let mut geometric = || 1 + (1.0 - dice.uniform()).log(1.0 - 1.0 / size) as u64;
        let errors = match self.uneven {
            true => (0..bursts).map(|_| geometric()).sum(),
            false => bursts * self.world.burst,
        };
        [errors, errors + dice.poisson(requests * (1.0 - rate))]
    }

    /// The last verdict, and when it came. A failed check ends it too.
    fn release(self, comparison: &Comparison, dice: &mut Dice) -> (Verdict, u32) {
        let Comparison { rules, .. } = comparison;
        let (scrape, phase) = (f64::from(self.scrape), dice.uniform());
        let sampled = |seconds: f64| scrape * (seconds / scrape + phase).floor();
        // An outage of both lasts five minutes, which is within the deadline.
        let outage = self.world.outage.then(|| 240.0 * dice.uniform());
        let at = |seconds: u32| Time::from_unix_millis(1000 * i64::from(seconds));
        let (mut evidence, mut now) = (Evidence::default(), 0);
        for step in 1..=self.steps {
            let (share, steady_since) = (f64::from(step) / 10.0, Some(at(now)));
            loop {
                now += self.interval;
                let round = Round { due: at(now).before(rules.lag), steady_since, ..round(0) };
                let end = f64::from(now) - rules.lag.as_secs_f64();
                let start = end - comparison.span(&evidence, round).as_secs_f64();
                let requests = self.world.per_second * (sampled(end) - sampled(start));
                let is_out = outage.is_some_and(|from| (from..from + 300.0).contains(&end));
                let [canary, primary] =
                    [(share, self.world.canary), (1.0 - share, self.world.primary)].map(
                        |(share, rate)| {
                            self.side(requests * share, if is_out { 0.02 } else { rate }, dice)
                        },
                    );
                match evidence.weigh(window(canary, primary), rules, ODDS, round).verdict {
                    Held => {}
                    NotShownWorse => break,
                    other => return (other, now),
                }
            }
        }
        (NotShownWorse, now)
    }

    fn endings(self, runs: u32) -> Endings {
        let side = |name: &str| json!({"requests": name, "errors": "bad"});
        let wire = serde_json::from_value(json!({"canary": side("a"), "primary": side("b")}));
        let sides =
            Sides::parse(&wire.unwrap(), "", &Default::default(), |it, _| Ok(it.to_owned()));
        let rules = paced(json!({"percent": 0.5}), self.scrape);
        let (comparison, mut dice) = (Comparison { rules, sides: sides.unwrap() }, Dice(1));
        let all: Vec<_> = (0..runs).map(|_| self.release(&comparison, &mut dice)).collect();
        let percent = |of: &[Verdict]| {
            100.0 * all.iter().filter(|(it, _)| of.contains(it)).count() as f64 / f64::from(runs)
        };
        Endings {
            blamed: percent(&[Worse, Verdict::Breach]),
            undecided: percent(&[Overdue]),
            seconds: all.iter().map(|(_, it)| f64::from(*it)).sum::<f64>() / f64::from(runs),
        }
    }
}

#[test]
fn a_regression_is_caught_at_low_traffic() {
    let worse = QUIET.worse().endings(100);
    assert!(worse.blamed >= 95.0, "{worse:?}");
}

#[test]
fn bursts_neither_hide_a_regression_nor_look_like_one() {
    let (worse, equal) = (BURSTY.worse().endings(100), BURSTY.endings(300));
    assert!(worse.blamed >= 95.0 && equal.blamed + equal.undecided <= 1.0, "{worse:?} {equal:?}");
}

#[test]
fn one_step_alone_catches_a_regression_in_bursts() {
    let worse = Setup { steps: 1, ..BURSTY }.worse().endings(200);
    assert!(worse.blamed >= 95.0, "{worse:?}");
}

#[test]
fn high_traffic_halves_a_good_release_and_lets_no_bad_one_through() {
    let (worse, equal) = (BUSY.worse().endings(200), BUSY.endings(200));
    assert!(equal.seconds <= TIMER / 2.0 && equal.blamed + equal.undecided <= 1.0, "{equal:?}");
    assert!(worse.blamed >= 95.0, "{worse:?}");
}

#[test]
#[ignore = "prints the second table of docs/design/comparison.md"]
fn paced_rates() {
    for (name, setup) in [
        ("20 requests a second", QUIET),
        ("200 requests a second", USUAL),
        ("2,000 requests a second", BUSY),
        ("2,000, with a scrape every 15 s", Setup { scrape: 15, ..BUSY }),
        (
            "20, with a scrape every 15 s and a check every minute",
            Setup { scrape: 15, interval: 60, ..QUIET },
        ),
        ("Errors five at a time", BURSTY),
        (
            "The same, with a scrape every 15 s and a check every minute",
            Setup { scrape: 15, interval: 60, ..BURSTY },
        ),
        ("Errors five at a time, and only one step", Setup { steps: 1, ..BURSTY }),
        ("Bursts of random size, five on average", Setup { uneven: true, ..BURSTY }),
        (
            "Errors five at a time, at 20 requests a second",
            Setup { world: World { burst: 5, ..QUIET.world }, ..USUAL },
        ),
        ("A 2% outage of both, for five minutes", Setup { world: OUTAGE, ..USUAL }),
    ] {
        let cells = [setup.worse(), setup].map(|it| {
            let Endings { blamed, undecided, seconds } = it.endings(5000);
            let length = crate::base::time::span_of(Duration::from_secs_f64(seconds));
            format!("{blamed:.2}% | {undecided:.2}% | {length}")
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// The verdict of each minute, all at one split.
fn verdicts(rule_out: Value, window: Window, minutes: u32) -> Vec<Verdict> {
    let (mut evidence, rules) = (Evidence::default(), paced(rule_out, 0));
    (1..=minutes)
        .map(|minute| evidence.weigh(window, &rules, ODDS, round(minute)).verdict)
        .collect()
}

/// By summing over every count that a canary with just that regression can give.
#[test]
fn a_canary_with_the_regression_can_expect_no_evidence_against_it() {
    let rule = paced(json!({"percent": 0.5}), 0).rule_out.unwrap();
    let chance = |count: u64, mean: f64| {
        (1..=count).fold((-mean).exp(), |chance, next| chance * mean / next as f64)
    };
    for part in 0..2 {
        let counts = (0..60).flat_map(|ours| (0..100).map(move |theirs| (ours, theirs)));
        let term = |(ours, theirs)| {
            let gain = rule.gains(window([ours, 1000], [theirs, 9000]))[part];
            chance(ours, 5.0) * chance(theirs, 9.0) * gain.exp()
        };
        let expected: f64 = counts.map(term).sum();
        assert!((expected - 1.0).abs() < 1e-9, "{expected}");
    }
}

#[test]
fn it_is_ruled_out_where_neither_side_has_errors_and_where_both_have_many() {
    for window in [window([0, 2000], [0, 18_000]), window([16, 2000], [144, 18_000])] {
        let verdicts = verdicts(json!({"percent": 0.5}), window, 5);
        assert_eq!([verdicts[0], verdicts[4]], [Held, NotShownWorse], "{window:?}");
    }
}

#[test]
fn a_step_lasts_its_shortest_time_and_ends_at_its_longest() {
    let (ample, scant) = (window([0, 50_000], [0, 50_000]), window([0, 100], [0, 900]));
    let soon = verdicts(json!({"percent": 0.5, "shortest": "3m"}), ample, 3);
    assert_eq!(soon, [Held, Held, NotShownWorse]);
    // Waiting for evidence is no hold, so it outlasts the deadline of ten minutes.
    for (choice, last) in [(Value::Null, Overdue), (json!("advance"), NotShownWorse)] {
        let late =
            verdicts(json!({"percent": 0.5, "longest": "15m", "onLongest": choice}), scant, 15);
        assert_eq!(late, [vec![Held; 14], vec![last]].concat());
    }
}

#[test]
fn advancing_at_the_longest_time_passes_no_step_without_traffic() {
    let rule_out = json!({"percent": 0.5, "longest": "2m", "onLongest": "advance"});
    assert_eq!(verdicts(rule_out, Window::default(), 11), [vec![Held; 10], vec![Overdue]].concat());
}

#[test]
fn evidence_serves_one_split_and_one_regression() {
    let (ample, scant) = (window([0, 50_000], [0, 50_000]), window([0, 100], [0, 900]));
    let moved = Round { steady_since: Some(round(1).due), ..round(2) };
    for (percent, next, expected) in [
        (0.5, round(2), NotShownWorse),
        (0.5, moved, Held),
        (0.2, round(2), Held),
        (0.5, Round { has_peer: false, ..moved }, NotShownWorse),
    ] {
        let mut evidence = Evidence::default();
        let first = evidence.weigh(ample, &paced(json!({"percent": 0.5}), 0), ODDS, round(1));
        let second = evidence.weigh(scant, &paced(json!({"percent": percent}), 0), ODDS, next);
        assert_eq!([first.verdict, second.verdict], [NotShownWorse, expected], "{}", second.why);
    }
}

#[test]
fn a_route_that_keeps_changing_does_not_put_off_the_longest_time() {
    let (mut evidence, rules) =
        (Evidence::default(), paced(json!({"percent": 0.5, "longest": "3m"}), 0));
    let verdicts = [1, 2, 3].map(|minute| {
        let round = Round { steady_since: Some(round(minute - 1).due), ..round(minute) };
        evidence.weigh(window([0, 100], [0, 900]), &rules, ODDS, round).verdict
    });
    assert_eq!(verdicts, [Held, Held, Overdue]);
}

#[test]
fn thin_windows_are_named_only_until_the_step_has_had_its_requests() {
    let (mut evidence, rules) = (Evidence::default(), paced(json!({"percent": 0.5}), 0));
    let said = [1, 2, 3].map(|minute| {
        let why = evidence.weigh(window([0, 60], [0, 540]), &rules, ODDS, round(minute)).why;
        assert!(why.contains(GATHERING), "{why}");
        why.contains("too little traffic")
    });
    assert_eq!(said, [true, false, false]);
}

#[test]
fn without_the_option_nothing_more_is_stored() {
    let mut evidence = Evidence::default();
    evidence.weigh(window([1, 100], [9, 900]), &rules(), ODDS, round(1));
    assert_eq!(json!(evidence).get("pace"), None);
}
