//! All three kinds under faults. `docs/design/reliability.md` says what is claimed, and how to run more.

mod canary;
mod clock;
mod crashes;
mod daemonset;
mod dice;
mod found;
mod group;
mod hostile;
mod mutations;
mod random;
mod rollout;
mod states;
mod stored;

use std::ops::{DerefMut, Range};
use std::time::Duration;

use penstock::sim::{Prometheus, Reply, Sim, WriteFault};
use serde_json::{Value, json};

use self::dice::Dice;

type Outcome = Result<(), String>;

/// Of two leaders.
const LONGEST_OVERLAP: Duration = Duration::from_secs(10);

/// The two ways to stop a release.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    Abort,
    /// The promoted template is put back.
    Revert,
}

/// One kind's part in the crashes and the random runs.
trait Subject: DerefMut<Target = Sim> + Clone + 'static {
    const KIND: &str;
    const NAME: &str;
    /// The names of its strategies.
    const STRATEGIES: &[&str];
    /// Those that are also crashed at each write, and recorded in each phase.
    const SCRIPTED: &[&str] = Self::STRATEGIES;
    /// The kinds whose caches may lag.
    const WATCHED: &[&str];
    /// The paths of its gates.
    const GATES: &[&str];
    /// Once the faults stop, it comes to rest within this many passes, those of its runs included.
    const MOST_PASSES: usize;

    /// With the tag 1, and no time passed.
    fn applied(strategy: &str) -> Self;
    fn deploy(&mut self, tag: &str);
    /// The image of the revision that was last promoted.
    fn promoted(sim: &Sim) -> String;
    /// An edit, a command, a rival's write or a mishap.
    fn disturbance(dice: &mut Dice) -> Action<Self>;
    /// What people do to manifests: a typo and its mend, another strategy, a rename, a deletion.
    fn manifest_edit(dice: &mut Dice) -> Action<Self> {
        Self::disturbance(dice)
    }
    /// Stops the release in whatever state the edits left it, and checks that it has stopped.
    fn stops(&mut self, _how: Stop) -> Outcome {
        Ok(())
    }
    /// Undoes what a user or the world would have to undo.
    fn heal(&mut self);
    /// Lets it come to rest, perhaps by way of another release, and checks where.
    fn ends_well(&mut self, dice: &mut Dice) -> Outcome;

    /// The name that it has by now.
    fn name(&self) -> String {
        Self::NAME.to_owned()
    }

    /// What must be true at every moment, besides the simulator's invariants.
    fn holds(&self) -> Outcome {
        Ok(())
    }

    fn wait(&mut self, seconds: u64) -> Outcome {
        self.run_for(Duration::from_secs(seconds)).map_err(|violation| violation.to_string())?;
        self.holds()
    }

    /// It takes a bounded number of passes, and then none, and a restart finds nothing to write.
    fn settle(&mut self) -> Outcome {
        // That fault ends by itself.
        self.run_until(LONGEST_OVERLAP, |sim| !sim.has_two_leaders())
            .map_err(|violation| violation.to_string())?;
        let start = self.passes();
        let is_over = |sim: &Sim| sim.passes() > start + Self::MOST_PASSES;
        let overran = self
            .run_until(Duration::from_secs(6 * 3600), is_over)
            .map_err(|violation| violation.to_string())?;
        ensure(!overran, "it does not come to rest")?;
        let (passes, writes) = (self.passes(), self.writes().len());
        random::note_settling(Self::KIND, passes - start);
        self.wait(24 * 3600)?;
        ensure(self.passes() == passes, "it makes a pass at rest")?;
        self.restart_operator();
        self.wait(3600)?;
        ensure(self.writes().len() == writes, "a restart at rest makes it write")
    }
}

/// `PENSTOCK_SEEDS=7..8` replays one, and a wider range looks further.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("PENSTOCK_SEEDS") else { return usual };
    let (from, to) = text.split_once("..").expect("PENSTOCK_SEEDS is like 0..100");
    from.parse().unwrap()..to.parse().unwrap()
}

fn ensure(holds: bool, otherwise: &str) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// Drawn before the run, whatever state it will meet, so that a timeline can be shrunk.
struct Action<S> {
    said: String,
    act: Box<dyn Fn(&mut S)>,
}

fn action<S>(said: impl Into<String>, act: impl Fn(&mut S) + 'static) -> Action<S> {
    Action { said: said.into(), act: Box::new(act) }
}

/// Only of an object that exists.
fn patch<S: Subject>(kind: &'static str, name: &'static str, patch: Value) -> Action<S> {
    action(format!("patch {kind} {name} {patch}"), move |subject: &mut S| {
        if !subject.get(kind, name).is_null() {
            subject.patch(kind, name, &patch);
        }
    })
}

/// Deletes an object, and creates it again with its spec, under a new UID.
fn recreate<S: Subject>(kind: &'static str, name: &'static str) -> Action<S> {
    action(format!("recreate {kind} {name}"), move |subject: &mut S| {
        let object = subject.get(kind, name);
        if !object.is_null() {
            subject.delete(kind, name);
            subject.patch(kind, name, &json!({"spec": object["spec"]}));
        }
    })
}

/// What can happen to any kind.
fn fault<S: Subject>(dice: &mut Dice) -> Action<S> {
    let (kind, seconds) = (dice.pick(S::WATCHED), dice.pick(&[1, 5, 20, 45]));
    let duration = Duration::from_secs(seconds);
    match dice.below(11) {
        0 | 1 => {
            action(format!("{kind} lags by {seconds}s"), move |it: &mut S| it.lag(kind, duration))
        }
        2 => action(format!("{kind} events are dropped for {seconds}s"), move |it: &mut S| {
            it.drop_events(kind, duration)
        }),
        3..6 => {
            let (spared, fault) = (
                dice.below(6),
                dice.pick(&[
                    WriteFault::Conflict,
                    WriteFault::Refused,
                    WriteFault::LostReply,
                    WriteFault::Crash,
                ]),
            );
            action(format!("{fault:?} after {spared} writes"), move |it: &mut S| {
                it.spoil_write(spared, fault)
            })
        }
        6 => {
            let overlap = duration.min(LONGEST_OVERLAP);
            action(format!("two leaders for {overlap:?}"), move |it: &mut S| {
                it.replace_leader(overlap)
            })
        }
        7 => {
            let jump = dice.pick(&[-120, -5, 5, 600]);
            action(format!("the clock jumps by {jump}s"), move |it: &mut S| it.jump_clock(jump))
        }
        8 => {
            let state = dice.pick(&[Prometheus::Down, Prometheus::NoSeries, Prometheus::Working]);
            action(format!("Prometheus is {state:?}"), move |it: &mut S| it.set_prometheus(state))
        }
        _ => {
            let (gate, reply) =
                (dice.pick(S::GATES), dice.pick(&[Reply::No, Reply::Silence, Reply::Yes]));
            action(format!("{gate} answers {reply:?}"), move |it: &mut S| it.set_reply(gate, reply))
        }
    }
}

/// One of Penstock's own, for whatever revision the status then shows.
fn command<S: Subject>(dice: &mut Dice) -> Action<S> {
    const VERBS: [&str; 6] = ["promote", "promote-full", "abort", "pause", "resume", "retry"];
    if dice.below(3) > 0 {
        let verb = dice.pick(&VERBS);
        return action(format!("penstock {verb}"), move |it: &mut S| give(it, verb));
    }
    let verbs: Vec<&str> = (0..2 + dice.below(3)).map(|_| dice.pick(&VERBS)).collect();
    let away = Duration::from_secs(dice.pick(&[1, 20, 90]));
    action(format!("penstock {verbs:?}, with the operator away for {away:?}"), move |it: &mut S| {
        it.stop_operator_for(away);
        verbs.iter().for_each(|verb| give(it, verb));
    })
}

fn give<S: Subject>(subject: &mut S, verb: &str) {
    let name = subject.name();
    if let Some(revision) = subject.status_of(S::KIND, &name)["revision"].as_str() {
        crate::commands::give(subject, S::KIND, &name, verb, revision);
    }
}

fn deployment<S: Subject>(dice: &mut Dice) -> Action<S> {
    let tag = dice.pick(&["1", "2", "2", "3", "3", "fail", "crash"]);
    action(format!("deploy {tag}"), move |it: &mut S| it.deploy(tag))
}

fn image_of(workload: &Value) -> &str {
    workload["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
}

fn is_bad(image: &str) -> bool {
    ["fail", "crash", "missing", "unready", "leak"].iter().any(|word| image.contains(word))
}
