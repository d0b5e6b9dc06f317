//! Seeded random runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread;

use penstock::sim::Written;

use super::*;

const MOST_STEPS: usize = 12;
/// A campaign goes on until this many have failed, and shows those that differ.
const MOST_FAILURES: usize = 12;
const MOST_SHOWN: usize = 6;
const MOST_WRITES_SHOWN: usize = 14;

static LONGEST_SETTLING: Mutex<BTreeMap<&str, usize>> = Mutex::new(BTreeMap::new());

pub fn note_settling(kind: &'static str, passes: usize) {
    LONGEST_SETTLING
        .lock()
        .unwrap()
        .entry(kind)
        .and_modify(|most| *most = passes.max(*most))
        .or_insert(passes);
}

struct Timeline<S> {
    strategy: &'static str,
    /// Each action, and the seconds that pass after it.
    steps: Vec<(Action<S>, u64)>,
    /// Given once the faults have ended, and before any edit is mended.
    stop: Option<Stop>,
    ending: u64,
    /// Whether it is guarded, and has had a release before the faults begin.
    has_past: bool,
}

impl<S: Subject> Timeline<S> {
    fn of(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let strategy = dice.pick(S::STRATEGIES);
        let count = MOST_STEPS - dice.below(9);
        let step = |index| {
            let action = match dice.below(13) {
                _ if index == 1 => deployment(&mut dice),
                0 | 1 => deployment(&mut dice),
                2..6 => fault(&mut dice),
                6..9 => S::manifest_edit(&mut dice),
                9 => command(&mut dice),
                _ => S::disturbance(&mut dice),
            };
            (action, dice.pick(&[0, 0, 1, 2, 3, 6, 10, 16, 25, 45]))
        };
        let mut steps: Vec<_> = (0..count).map(step).collect();
        let stop = dice.pick(&[None, Some(Stop::Abort), Some(Stop::Revert)]);
        let (ending, has_past) = (dice.0, seed % 3 == 2);
        for _ in 0..if has_past { 3 } else { 0 } {
            let step = (going_back(&mut dice), dice.pick(&[0, 1, 3, 10, 45, 70, 100]));
            steps.insert(dice.below(steps.len()), step);
        }
        Self { strategy, steps, stop, ending, has_past }
    }

    /// One run in eight has faults from its very first pass.
    fn calm(&self) -> u64 {
        match self.has_past {
            true => 180,
            false if self.ending.is_multiple_of(8) => 0,
            false => 60,
        }
    }

    fn start(&self) -> (S, Outcome) {
        let mut subject = S::applied(self.strategy);
        if self.ending.is_multiple_of(3) {
            subject.leave_out_admission_policy();
        }
        let mut outcome = subject.wait(self.calm().min(60));
        if self.has_past {
            let guard = json!({"metadata": {"annotations": {"penstock.dev/guard": "90s"}}});
            subject.patch(S::KIND, S::NAME, &guard);
            subject.deploy("2");
            outcome = outcome.and_then(|()| subject.wait(self.calm() - 60));
        }
        (subject, outcome)
    }

    fn play(&self) -> (S, Outcome) {
        self.play_from(self.start())
    }

    fn play_from(&self, (mut subject, started): (S, Outcome)) -> (S, Outcome) {
        let play = || {
            started?;
            for (action, pause) in &self.steps {
                (action.act)(&mut subject);
                subject.wait(*pause)?;
                guard_is_just(&subject)?;
            }
            subject.end_faults();
            self.stop.map_or(Ok(()), |how| subject.stops(how))?;
            subject.set_prometheus(Prometheus::Working);
            S::GATES.iter().for_each(|gate| subject.set_reply(gate, Reply::Yes));
            subject.heal();
            give(&mut subject, "resume");
            subject.wait(0)?;
            subject.ends_well(&mut Dice(self.ending))
        };
        let outcome = play();
        (subject, outcome)
    }

    /// Leaves out every step that the same failure does not need.
    fn shrink(&mut self, failure: &str) {
        let gist = |failure: &str| failure.split(':').next().map(str::to_owned);
        for index in (0..self.steps.len()).rev() {
            let (action, pause) = self.steps.remove(index);
            let earlier = index.checked_sub(1);
            earlier.inspect(|at| self.steps[*at].1 += pause);
            if self.play().1.err().is_none_or(|other| gist(&other) != gist(failure)) {
                earlier.inspect(|at| self.steps[*at].1 -= pause);
                self.steps.insert(index, (action, pause));
            }
        }
    }

    fn report(&self, seed: u64) -> String {
        let (subject, outcome) = self.play();
        let mut lines: Vec<(f64, String)> = Vec::new();
        let mut time = self.calm();
        for (action, pause) in &self.steps {
            lines.push((
                time as f64,
                action.said.to_uppercase()[..1].to_owned() + &action.said[1..],
            ));
            time += pause;
        }
        lines.push((time as f64, format!("The faults end, and the stop is {:?}", self.stop)));
        let (mut writes, mut known) = (Vec::new(), BTreeMap::new());
        for write in subject.writes() {
            let line = format!("    {} {}: {}", write.kind, write.name, gist_of(write));
            if known.insert((write.kind, &write.name), line.clone()).as_ref() != Some(&line) {
                writes.push((write.at.as_secs_f64(), line));
            }
        }
        let shown =
            std::env::var("PENSTOCK_WRITES").map_or(MOST_WRITES_SHOWN, |it| it.parse().unwrap());
        lines.extend(writes.split_off(writes.len().saturating_sub(shown)));
        lines.retain(|(time, _)| *time <= subject.elapsed().as_secs_f64());
        lines.sort_by(|a, b| a.0.total_cmp(&b.0));
        let lines: String =
            lines.iter().map(|(time, line)| format!("{time:>9.2}s  {line}\n")).collect();
        format!(
            "seed {seed}, {} {}: {}\n{lines}Replay it with PENSTOCK_SEEDS={seed}..{}\n",
            S::KIND,
            self.strategy,
            outcome.unwrap_err(),
            seed + 1
        )
    }
}

fn going_back<S: Subject>(dice: &mut Dice) -> Action<S> {
    match dice.pick(&["undo", "undo", "undo to=1", "undo to=2", "leak", "leak", "1"]) {
        verb if verb.starts_with("undo") => {
            action(format!("penstock {verb}"), move |it: &mut S| give(it, verb))
        }
        tag => action(format!("deploy {tag}"), move |it: &mut S| it.deploy(tag)),
    }
}

/// A guard blames only a revision that answers badly, and never the one that it went back to.
fn guard_is_just<S: Subject>(subject: &S) -> Outcome {
    let status = subject.get(S::KIND, &subject.name())["status"].take();
    let (guard, images) = (&status["guard"], &status["history"]["latest"]["images"][0]);
    ensure(guard.is_null() || status["undo"].is_null(), "the way back is guarded")?;
    let is_blamed = guard["failedChecks"].as_u64() > Some(0);
    // The target may be a Service, which has no image.
    ensure(!is_blamed || images.as_str().is_none_or(is_bad), "a guard blames a good revision")
}

/// What a write is about.
fn gist_of(write: &Written) -> String {
    let parts = [
        "/status/phase",
        "/status/state",
        "/status/waitingFor/message",
        "/spec/replicas",
        "/spec/template/spec/containers/0/image",
        "/spec/containers/0/image",
        "/spec/nodeName",
        "/spec/selector/rollouts-pod-template-hash",
        "/spec/weighted/services/0/weight",
    ];
    let shown = parts
        .iter()
        .filter_map(|part| write.object.pointer(part))
        .filter(|value| !value.is_object());
    shown.map(|value| format!("{:.110}", value.to_string())).collect::<Vec<_>>().join(" ")
}

fn campaign<S: Subject>() {
    let fails_fast = std::env::var_os("PENSTOCK_FAIL_FAST").is_some();
    let (most_failures, most_shown) = if fails_fast { (1, 0) } else { (MOST_FAILURES, MOST_SHOWN) };
    let (left, failures) = (Mutex::new(seeds(0..100)), Mutex::new(Vec::new()));
    let next =
        || left.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < most_failures);
    let work = || {
        let mut starts = BTreeMap::new();
        for seed in std::iter::from_fn(next) {
            if seed % 5000 == 4999 {
                println!("{}: at seed {seed}", S::KIND);
            }
            let timeline = Timeline::<S>::of(seed);
            let start = starts
                .entry((timeline.strategy, timeline.calm(), timeline.ending.is_multiple_of(3)))
                .or_insert_with(|| timeline.start());
            if let Err(failure) = timeline.play_from(start.clone()).1 {
                println!("seed {seed}: {failure}");
                failures.lock().unwrap().push((seed, failure));
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from))
            .for_each(|_| _ = scope.spawn(work))
    });
    let failures = failures.into_inner().unwrap();
    let mut sorts = BTreeSet::new();
    let unlike =
        failures.iter().filter(|(_, failure)| sorts.insert(failure.replace(char::is_numeric, "")));
    for (seed, failure) in unlike.take(most_shown) {
        let mut timeline = Timeline::<S>::of(*seed);
        timeline.shrink(failure);
        println!("{}", timeline.report(*seed));
    }
    println!(
        "{}: at rest within {:?} passes",
        S::KIND,
        LONGEST_SETTLING.lock().unwrap().get(S::KIND)
    );
    assert!(failures.is_empty(), "{} of the seeds {:?} failed", failures.len(), seeds(0..100));
}

#[test]
fn canaries() {
    campaign::<crate::shop::Shop>();
}

#[test]
fn rollouts() {
    campaign::<crate::rollout::App>();
}

#[test]
fn daemon_sets() {
    campaign::<crate::daemonset::Agent>();
}

#[test]
fn groups() {
    campaign::<crate::rules::Site>();
}
