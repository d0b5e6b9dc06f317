//! One release of a user's own manifests, or one round of a group, played through for `penstock simulate`.

mod load;
mod people;
mod stand_ins;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::load::Load;
pub(super) use self::load::Meter;
use super::store::NAMESPACE;
use super::watches::Watches;
use super::{Reply, Sim};
use crate::base::{ObjectName, Refusal, RefusalReason, Time, fields};
use crate::kinds::Release;
use crate::object::Object;
use crate::release::overview::{Outcome, Overview};

const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_PASSES: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub failing_metrics: Vec<Cue>,
    pub closed_gates: Vec<Cue>,
    pub nodes: usize,
    /// For a Canary that names none.
    pub provider: String,
    /// Without one, every window of a comparison has ample requests.
    pub load: Option<Load>,
    /// When the new revision is applied, which matters to windows and freezes.
    pub at: Option<Time>,
}

/// A metric or a gate, and the step from which it says no. The first is 1, and 0 is the very start.
#[derive(Clone, Debug)]
pub struct Cue {
    pub name: String,
    pub step: usize,
}

pub struct Moment {
    /// Since the new revision was applied.
    pub at: Duration,
    /// Less its steps, which are many and the same at each moment.
    pub view: Overview,
    pub steps: Rc<[String]>,
    /// What gates said and people did.
    pub notes: Vec<String>,
}

pub struct Timeline {
    pub moments: Vec<Moment>,
    /// The names that a cue could have.
    pub metrics: Vec<String>,
    pub gates: Vec<String>,
    /// Whether evidence paces any step, so that its length depends on the load.
    pub is_paced: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the operator would refuse it: {0}")]
    Refused(String),
    #[error("{statement}, which is not in these files: add its manifest")]
    Missing { statement: String, object: ObjectName },
    #[error("{0} cannot be simulated: {1}")]
    NotBuilt(String, &'static str),
    #[error(
        "it did not end within {MOST_PASSES} passes: shorten its pauses, or lengthen its intervals"
    )]
    TooLong,
    #[error("the simulator failed ({0}). Please report it")]
    Simulator(#[from] super::Violation),
}

/// The outside world of a preview.
#[derive(Clone)]
pub(super) struct Stage {
    release: &'static Release,
    name: String,
    script: Script,
    metrics: Vec<stand_ins::Metric>,
    gates: Vec<stand_ins::Gate>,
    last_promotion: Time,
}

/// A release that gets a new revision.
pub struct Player {
    pub release: &'static Release,
    pub owner: Object,
    /// All that it may refer to, and itself.
    pub objects: Vec<Object>,
}

/// Follows `owner`, which is the one player or their group. `policies` are those that select its
/// namespace.
pub fn play(
    (release, owner): (&'static Release, &Object),
    players: &[Player],
    policies: &[Object],
    script: &Script,
) -> Result<Timeline, Error> {
    let cast = stand_ins::cast(players, script)?;
    let mut timeline = Timeline {
        moments: Vec::new(),
        metrics: cast.metrics.iter().map(|metric| metric.name.clone()).collect(),
        gates: cast.gates.iter().map(|gate| gate.name.clone()).collect(),
        is_paced: cast.is_paced,
    };
    // The invariants are written for the project's own scenarios, and know few routers.
    let sim = script.at.map(|at| Sim::starting_at(at.before(LONGEST_WAIT).unix_millis()));
    let mut sim = Sim { checks_invariants: false, ..sim.unwrap_or_default() };
    for object in cast.objects.iter().map(|object| Object::from(object.clone())) {
        sim.patch(object.text("/kind"), object.name(), object.json());
    }
    if release.is_group() {
        sim.patch(release.kind.name, owner.name(), owner.json());
    }
    for policy in policies {
        // The simulator has one namespace, and no notification settings.
        let left_out = json!({"namespaceSelector": null, "defaults": {"subscriptions": null}});
        sim.patch(
            "ReleasePolicy",
            policy.name(),
            &json!({"spec": fields::keeping(&left_out, policy.at("/spec"))}),
        );
    }
    let (name, script) = (owner.name().to_owned(), script.clone());
    sim.stage = Some(Stage {
        release,
        name,
        script,
        metrics: cast.metrics,
        gates: cast.gates,
        last_promotion: sim.now,
    });
    sim.run_until(LONGEST_WAIT, |sim| sim.passes > MOST_PASSES)?;
    let first = sim.overview();
    if first.outcome != Outcome::Succeeded {
        let why = first.waiting_for.map_or(first.phase, |wait| wait.message);
        return Err(sim.missing_object().unwrap_or(Error::Refused(why)));
    }

    let began = sim.elapsed();
    for (kind, name) in &cast.workloads {
        let mut workload = sim.get(kind, name);
        stand_ins::set_image(&mut workload, "new");
        sim.patch(kind, name, &json!({"spec": workload["spec"]}));
    }
    let (mut heard, mut told) = (sim.calls().len(), BTreeSet::new());
    let mut last = gist(&first);
    let needs_a_person = |sim: &Sim| players.iter().any(|it| sim.awaited(it).is_some());
    loop {
        let has_news = |sim: &Sim| {
            sim.passes > MOST_PASSES || gist(&sim.overview()) != last || needs_a_person(sim)
        };
        // Only under a policy can time alone make a person act.
        let stride = if policies.is_empty() { LONGEST_WAIT } else { people::PATIENCE };
        let end = sim.now + LONGEST_WAIT;
        while sim.now < end && !sim.run_until(stride, has_news)? {}
        if !has_news(&sim) {
            break;
        }
        if sim.passes > MOST_PASSES {
            return Err(Error::TooLong);
        }
        let (mut view, at) = (sim.overview(), sim.elapsed().saturating_sub(began));
        let mut notes = sim.replies_since(std::mem::replace(&mut heard, sim.calls().len()));
        notes.retain(|note| told.insert((view.step, note.clone())));
        notes.extend(players.iter().filter_map(|it| sim.act_as_a_person(it, release.is_group())));
        last = gist(&view);
        let is_repeat =
            timeline.moments.last().is_some_and(|it| gist(&it.view) == last && it.notes == notes);
        if is_repeat && at > LONGEST_WAIT {
            break;
        } else if is_repeat {
            continue;
        }
        let (steps, before) =
            (std::mem::take(&mut view.steps), timeline.moments.last().map(|it| &it.steps));
        let steps =
            before.filter(|before| before[..] == steps).cloned().unwrap_or_else(|| steps.into());
        timeline.moments.push(Moment { at, view, steps, notes });
        if players.iter().any(|it| sim.is_at_a_closed_gate(it)) {
            break;
        }
    }
    Ok(timeline)
}

/// What is worth a line when it changes.
fn gist(view: &Overview) -> Value {
    let wait = view.waiting_for.as_ref().map(|wait| &wait.message);
    json!([view.phase, view.outcome, view.step, view.share, view.pods, view.members, wait])
}

impl Sim {
    fn overview(&self) -> Overview {
        let view = |stage: &Stage| {
            let owner = self.store.find(stage.release.kind.name, &stage.name)?;
            (stage.release.overview)(owner, &Watches::default().view(&self.store)).ok()
        };
        self.stage.as_ref().and_then(view).unwrap_or_default()
    }

    /// If all that is wrong with the release is that it names an object which is not there.
    fn missing_object(&self) -> Option<Error> {
        let Stage { release, name, .. } = self.stage.as_ref()?;
        let (owner, watches) = (self.store.find(release.kind.name, name)?, Watches::default());
        let found = super::settings::machines()?.review(owner, &watches.view(&self.store));
        let refusal =
            Refusal::gravest(found.into_iter().filter(|it| it.reason() != RefusalReason::Trap))?;
        // The simulator has one namespace, which need not be the user's.
        let statement = refusal.statement().trim_end_matches(&format!(".{NAMESPACE}")).to_owned();
        Some(Error::Missing { statement, object: refusal.absent_object()?.clone() })
    }

    /// Has each metric and gate answer as the script says for the step that has been reached.
    pub(super) fn follow_script(&mut self) {
        let Some(Stage { script, metrics, gates, .. }) = &self.stage else { return };
        let view = self.overview();
        let step = view.step.map_or(0, |index| index + 1);
        (self.outside.meter.load, self.outside.meter.share) = (script.load, view.share);
        let is_cued =
            |cues: &[Cue], name: &str| cues.iter().any(|cue| cue.name == name && cue.step <= step);
        let value = |it: &stand_ins::Metric| {
            if is_cued(&script.failing_metrics, &it.name) { it.bad } else { it.good }
        };
        self.outside.values = metrics.iter().map(|it| (it.sign.clone(), value(it))).collect();
        for gate in gates {
            let says_yes = is_cued(&script.closed_gates, &gate.name) == gate.stops_by_yes;
            self.outside
                .replies
                .insert(gate.path.clone(), if says_yes { Reply::Yes } else { Reply::No });
        }
    }

    fn replies_since(&self, heard: usize) -> Vec<String> {
        let gates = self.stage.iter().flat_map(|stage| &stage.gates);
        let called =
            gates.filter(|gate| self.calls().iter().skip(heard).any(|call| call.path == gate.path));
        let reply = |gate: &stand_ins::Gate| match self.outside.replies.get(&gate.path) {
            Some(Reply::No) => format!("webhook {} says no", gate.name),
            _ => format!("webhook {} says yes", gate.name),
        };
        called.map(reply).collect()
    }
}
