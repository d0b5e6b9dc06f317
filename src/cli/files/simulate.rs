//! `penstock simulate`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::{FileFlags, cast, line_of};
use crate::analysis::compare::GATHERING;
use crate::base::Time;
use crate::base::time::span_of;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Row, Screen, Tone, cells, print, print_json};
use crate::manifests::{Index, Level, Neighbours};
use crate::release::overview::{Outcome, Whole};
use crate::release::words::{is_being_checked, share_of, step_among};
use crate::runtime::now;
use crate::sim::preview::{self, Cue, Load, Moment, Script};
use crate::sim::{DRAIN_DELAY, POD_START};

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    files: FileFlags,
    /// Have this metric fail, from the start or from a step on
    #[arg(long, value_name = "NAME[@STEP]", value_parser = cue)]
    fail_metric: Vec<Cue>,
    /// Have this webhook say no, likewise. A rollback hook says yes
    #[arg(long, value_name = "NAME[@STEP]", value_parser = cue)]
    close_gate: Vec<Cue>,
    /// The number of nodes, for an ExtendedDaemonSet
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=100))]
    nodes: u16,
    /// Requests a second to both versions together, from which to estimate steps paced by evidence
    #[arg(long, value_name = "RATE", value_parser = rate)]
    request_rate: Option<f64>,
    /// The percentage of them that is bad, on both versions
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value_t = 0.1, requires = "request_rate")]
    bad_percent: f64,
    /// When the new revision is applied, as in 2027-12-24T16:00:00+01:00, for the windows and freezes
    /// of the ReleasePolicies among the files [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,
    #[command(flatten)]
    output: OutputFlag,
}

fn cue(text: &str) -> Result<Cue, &'static str> {
    let (name, step) = text.rsplit_once('@').unwrap_or((text, "0"));
    Ok(Cue {
        name: name.to_owned(),
        step: step.parse().map_err(|_| "write a step's number after @, as in errors@2")?,
    })
}

fn time(text: &str) -> Result<Time, &'static str> {
    let time = Time::parse(text).filter(|it| Time::parse("2000-01-01T00:00:00Z") < Some(*it));
    time.filter(|it| Time::parse("9000-01-01T00:00:00Z") > Some(*it))
        .ok_or("write a date, a time and its offset, such as 2027-12-24T16:00:00+01:00")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| *rate > 0.0 && *rate <= 1e9);
    rate.ok_or("write a number of requests a second, above 0 and up to a billion")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or("write a number from 0 to 100")
}

pub fn simulate(flags: &Flags) -> Exit {
    let (reviewed, screen) = (flags.files.review()?, flags.output.screen());
    let errors: String =
        reviewed.at(Level::Error).map(|finding| line_of(&screen, finding)).collect();
    if !errors.is_empty() {
        eprint!("{errors}");
        return Err("correct that first".into());
    }
    let script = Script {
        failing_metrics: flags.fail_metric.clone(),
        closed_gates: flags.close_gate.clone(),
        nodes: flags.nodes.into(),
        provider: flags.files.mesh_provider.clone(),
        load: flags
            .request_rate
            .map(|per_second| Load { per_second, percent_bad: flags.bad_percent }),
        at: flags.at.or_else(|| {
            reviewed.documents.iter().any(cast::is_policy).then(|| now().whole_seconds())
        }),
    };
    let (mut played, mut metrics, mut gates) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let (mut failures, index) = (Vec::new(), Index::of(&reviewed.documents));
    let mut is_paced = false;
    for document in &reviewed.documents {
        let Some(release) = cast::subject(document) else { continue };
        let name = format!("{}/{} in {}", release.name, document.object.name(), document.file);
        let neighbours = Neighbours::of(document, &index);
        let timeline = match cast::play(release, (document, &neighbours), &index, &script) {
            Ok(timeline) => timeline,
            Err(error) => {
                let error = match &error {
                    preview::Error::Missing { statement, object }
                        if let Some(why) = neighbours.ambiguity(object) =>
                    {
                        format!("{statement}, which {why}")
                    }
                    _ => error.to_string(),
                };
                failures
                    .push(screen.line(&[format!("error: cannot simulate {name}: {error}").into()]));
                continue;
            }
        };
        let is_cued = flags.fail_metric.iter().any(|cue| timeline.metrics.contains(&cue.name))
            || flags.close_gate.iter().any(|cue| timeline.gates.contains(&cue.name));
        let mut moments = condensed(timeline.moments);
        if let Some(last) =
            moments.last_mut().filter(|it| is_cued && it.view.outcome == Outcome::Succeeded)
        {
            last.notes.push("what was to say no was not asked often enough to stop it".to_owned());
        }
        is_paced |= timeline.is_paced;
        metrics.extend(timeline.metrics);
        gates.extend(timeline.gates);
        played.push((name, moments));
    }
    eprint!("{}", failures.concat());
    match (played.is_empty(), failures.is_empty()) {
        (true, true) => {
            return Err("these files hold no Canary, Rollout or ExtendedDaemonSet".into());
        }
        (true, false) => return Ok(ExitCode::FAILURE),
        (false, _) => {}
    }
    let last_step = played.iter().flat_map(|(_, moments)| moments).map(|it| it.steps.len()).max();
    let cues = [("metric", &flags.fail_metric, &metrics), ("webhook", &flags.close_gate, &gates)];
    for (what, cues, known) in cues {
        for Cue { name, step } in cues {
            if !known.contains(name) {
                let known = Vec::from_iter(known);
                return Err(format!("no {what} is called {name:?}: there are {known:?}").into());
            } else if Some(*step) > last_step {
                return Err(format!("the release has no step {step}: see the column STEP").into());
            }
        }
    }
    if screen.is_json {
        print_json(
            &played.iter().map(|(name, moments)| as_json(name, moments)).collect::<Value>(),
        )?;
    } else {
        let texts: String =
            played.iter().map(|(name, moments)| as_text(&screen, name, moments) + "\n").collect();
        let [start, drain] = [POD_START, DRAIN_DELAY].map(span_of);
        let load = match script.load {
            Some(Load { per_second, percent_bad }) => format!(
                "Comparisons count {per_second} requests a second, of which an even {percent_bad}% are bad. Errors in bursts take longer.\n"
            ),
            None if is_paced => {
                "Evidence paces these steps: give --request-rate to estimate their length.\n"
                    .to_owned()
            }
            None => String::new(),
        };
        let at = script
            .at
            .map(|at| format!("The new revision is applied at {at}.\n"))
            .unwrap_or_default();
        print(&format!(
            "{texts}{at}Pods take {start} to start here, and the drain delay is {drain}.\n{load}"
        ))?;
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Leaves out the instants in which an answer is on its way.
fn condensed(moments: Vec<Moment>) -> Vec<Moment> {
    let mut kept: Vec<Moment> = Vec::new();
    for mut moment in moments {
        let is_fleeting = |last: &mut Moment| {
            let wait = last.view.waiting_for.as_ref();
            moment.at.saturating_sub(last.at).as_millis() < 500
                && last.view.step == moment.view.step
                && wait.is_none_or(|wait| wait.reason != "Pause" || wait.until.is_some())
                || is_being_checked(&last.view)
        };
        if let Some(fleeting) = kept.pop_if(is_fleeting) {
            moment.notes.splice(..0, fleeting.notes);
        }
        kept.push(moment);
    }
    // A fleet's update is shown by the quarter.
    kept.dedup_by(|next, before| quarter(next).is_some() && quarter(next) == quarter(before));
    // So is the evidence of a step, which has news at every check.
    kept.dedup_by(|next, before| {
        next.view.step == before.view.step
            && next.notes.is_empty()
            && evidence_quarter(next).is_some_and(|next| Some(next) <= evidence_quarter(before))
    });
    kept
}

fn evidence_quarter(moment: &Moment) -> Option<u32> {
    let (before, _) = moment.view.waiting_for.as_ref()?.message.split_once(GATHERING)?;
    let percent = before.trim_end_matches(['%', ' ']).rsplit(' ').next()?;
    percent.parse().ok().map(|percent: u32| percent / 25)
}

fn quarter(Moment { view, steps, .. }: &Moment) -> Option<u32> {
    let is_rolling = view.step.is_some_and(|at| at + 1 == steps.len());
    view.share
        .filter(|share| is_rolling && share.of == Whole::Nodes)
        .map(|share| share.percent / 25)
}

/// The first moment that has the final outcome. What follows is only winding down.
fn ending(moments: &[Moment]) -> Option<&Moment> {
    let last = moments.last()?;
    moments
        .iter()
        .find(|it| it.view.outcome == last.view.outcome && it.view.outcome != Outcome::Underway)
        .or(Some(last))
}

fn as_text(screen: &Screen, name: &str, moments: &[Moment]) -> String {
    let row = |Moment { at, view, steps, notes }: &Moment| {
        let pods = view
            .pods
            .iter()
            .map(|group| format!("{} {}/{}", group.role, group.ready, group.wanted))
            .chain(view.members.iter().map(|member| format!("{} {}", member.name, member.state)));
        let wait = view.waiting_for.iter().map(|wait| format!("waiting for {}", wait.message));
        let [step, share] = [step_among(view.step, steps), view.share.map(share_of)]
            .map(|it| it.unwrap_or_else(|| "-".to_owned()));
        let news: Vec<String> = wait.chain(notes.iter().map(|note| format!("({note})"))).collect();
        cells([
            &span_of(*at),
            &view.phase,
            &step,
            &share,
            &pods.collect::<Vec<_>>().join(", "),
            &news.join(" "),
        ])
    };
    let is_group = moments.iter().any(|it| !it.view.members.is_empty());
    let (step, pods) = if is_group { ("WAVE", "MEMBERS") } else { ("STEP", "READY PODS") };
    let heading = cells(["TIME", "PHASE", step, "NEW REVISION", pods, "MESSAGE"]);
    let mut rows: Vec<Row> = [heading].into_iter().chain(moments.iter().map(row)).collect();
    rows.iter_mut().skip(1).for_each(|row| row[0][0].0 = Tone::Faint);
    let verdict = match ending(moments).map(|end| (span_of(end.at), &end.view.outcome)) {
        Some((time, Outcome::Succeeded)) => Tone::Good.on(format!("Promoted after {time}.")),
        Some((time, Outcome::Failed(cause))) => {
            Tone::Bad.on(format!("Failed after {time}: {cause}"))
        }
        Some((time, _)) => Tone::Busy.on(format!("Held after {time}, until that wait ends.")),
        None => Tone::Busy.on("It does not start."),
    };
    screen.line(&[Tone::Strong.on(name)]) + &screen.table(&rows) + &screen.line(&[verdict])
}

fn as_json(name: &str, moments: &[Moment]) -> Value {
    let moment = |Moment { at, view, notes, .. }: &Moment| {
        let wait = view.waiting_for.as_ref().map(|wait| &wait.message);
        json!({
            "seconds": at.as_secs_f64(), "phase": view.phase, "step": view.step, "share": view.share,
            "pods": view.pods, "members": view.members, "waitingFor": wait, "notes": notes,
        })
    };
    let end = ending(moments);
    let mut release = json!(end.map_or(&Outcome::Underway, |end| &end.view.outcome));
    (release["release"], release["seconds"]) =
        (json!(name), json!(end.map(|end| end.at.as_secs_f64())));
    release["steps"] = json!(end.map(|end| &end.steps));
    release["timeline"] = moments.iter().map(moment).collect();
    release
}
