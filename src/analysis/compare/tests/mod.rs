//! Seeded releases of five one-minute steps, from 10% to 50%.

mod paced;

use super::evidence::{Count, mean_ratio};
use super::*;
use crate::base::Time;

const MINUTE: Duration = Duration::from_secs(60);

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn poisson(&mut self, mean: f64) -> u64 {
        if mean > 500.0 {
            let angle = std::f64::consts::TAU * self.uniform();
            let normal = (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * angle.cos();
            return (mean + mean.sqrt() * normal).round() as u64;
        }
        let (mut count, mut product, end) = (0, self.uniform(), (-mean).exp());
        while product > end {
            (count, product) = (count + 1, product * self.uniform());
        }
        count
    }
}

#[derive(Clone, Copy)]
struct World {
    per_second: f64,
    seconds: f64,
    canary: f64,
    primary: f64,
    /// Errors come this many at a time.
    burst: u64,
    /// Whether both sides go to 2% at some moment, and stay there.
    outage: bool,
}

const EQUAL: World = World {
    per_second: 200.0,
    seconds: 60.0,
    canary: 0.001,
    primary: 0.001,
    burst: 1,
    outage: false,
};
const WORSE: World = World { canary: 0.005, ..EQUAL };
const OUTAGE: World = World { outage: true, ..EQUAL };

fn rules() -> Rules {
    Rules::parse(&Compare::default(), Some(99.0), "").unwrap()
}

fn round(minute: u32) -> Round {
    let since = Time::from_unix_millis(0);
    Round {
        alone_since: None,
        due: since + MINUTE * minute,
        since,
        steady_since: Some(since),
        has_peer: true,
    }
}

fn window(canary: [u64; 2], primary: [u64; 2]) -> Window {
    let [canary, primary] = [canary, primary].map(|[errors, requests]| Count { requests, errors });
    Window { canary, primary }
}

impl World {
    /// Whether the canary is rolled back or gets a failed check.
    fn blames(self, dice: &mut Dice) -> bool {
        let outage_from = if self.outage { 5.0 * dice.uniform() } else { f64::MAX };
        let (mut evidence, rules) = (Evidence::default(), rules());
        (1..=5).any(|step| {
            let in_outage = (f64::from(step) - outage_from).clamp(0.0, 1.0);
            let mut count = |share: f64, rate: f64| {
                let (mean, rate) =
                    (self.per_second * self.seconds * share, rate + (0.02 - rate) * in_outage);
                let errors = self.burst * dice.poisson(mean * rate / self.burst as f64);
                [errors, errors + dice.poisson(mean * (1.0 - rate))]
            };
            let share = f64::from(step) / 10.0;
            let window = window(count(share, self.canary), count(1.0 - share, self.primary));
            let finding = evidence.weigh(window, &rules, ODDS, round(step));
            matches!(finding.verdict, Verdict::Worse | Verdict::Breach)
        })
    }

    fn percent_blamed(self, runs: u32) -> f64 {
        let mut dice = Dice(1);
        100.0 * (0..runs).filter(|_| self.blames(&mut dice)).count() as f64 / f64::from(runs)
    }
}

#[test]
fn a_regression_inside_the_limit_is_caught_and_equal_versions_are_not_blamed() {
    let [worse, equal, outage] = [WORSE, EQUAL, OUTAGE].map(|world| world.percent_blamed(10_000));
    assert!(worse >= 99.0 && equal <= 1.0 && outage <= 1.0, "{worse} {equal} {outage}");
}

#[test]
#[ignore = "prints the table of docs/design/comparison.md"]
fn error_rates() {
    type Condition = fn(World) -> World;
    let conditions: [(&str, Condition); 4] = [
        ("200 requests a second", |world| world),
        ("20 requests a second", |world| World { per_second: 20.0, ..world }),
        ("Errors five at a time", |world| World { burst: 5, ..world }),
        ("Windows of 43 s", |world| World { seconds: 43.0, ..world }),
    ];
    for (name, under) in conditions {
        let worlds = [WORSE, World { canary: 0.05, ..EQUAL }, EQUAL, OUTAGE];
        let cells = worlds.map(|world| format!("{:.2}%", under(world).percent_blamed(100_000)));
        println!("| {name} | {} |", cells.join(" | "));
    }
}

#[test]
fn one_window_gives_the_known_ratio() {
    for (tolerance, expected) in [(1.0, 17248.49), (1.5, 2432.02)] {
        let ratio = mean_ratio(window([6, 120], [1, 1080]).gains(tolerance));
        assert!((ratio - expected).abs() < 0.01, "{ratio}");
    }
}

#[test]
fn each_kind_of_window_gets_its_verdict() {
    use Verdict::{Breach, Held, NotShownWorse};
    for (canary, primary, has_peer, expected) in [
        ([0, 0], [0, 0], true, Held),
        ([0, 99], [0, 900], true, Held),
        ([0, 900], [0, 0], true, Held),
        ([0, 900], [0, 0], false, NotShownWorse),
        ([1, 100], [9, 900], true, NotShownWorse),
        ([20, 1000], [180, 9000], true, Held),
        ([11, 1000], [85, 9000], true, Held),
        ([500, 1000], [9, 9000], true, Breach),
        ([1, 6], [0, 54], true, Held),
        ([5, 100], [0, 0], false, Breach),
    ] {
        let round = Round { has_peer, ..round(1) };
        let finding = Evidence::default().weigh(window(canary, primary), &rules(), ODDS, round);
        assert_eq!(finding.verdict, expected, "{}", finding.why);
    }
}

#[test]
fn thin_windows_add_up_and_a_hold_ends_at_its_deadline() {
    let verdicts = |window: Window| -> Vec<Verdict> {
        let mut evidence = Evidence::default();
        (1..=11)
            .map(|minute| evidence.weigh(window, &rules(), ODDS, round(minute)).verdict)
            .collect()
    };
    let thin = verdicts(window([0, 40], [0, 360]));
    assert_eq!(thin[..4], [Verdict::Held, Verdict::Held, Verdict::NotShownWorse, Verdict::Held]);
    assert_eq!(verdicts(window([20, 1000], [180, 9000]))[9..], [Verdict::Held, Verdict::Overdue]);
}
