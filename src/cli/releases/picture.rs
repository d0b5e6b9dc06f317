//! An overview as text.

use crate::analysis::metric_log::{Mark, MetricLog};
use crate::base::Time;
use crate::cli::screen::{Row, Screen, Span, Tone};
use crate::release::overview::{Outcome, Overview, PendingCommand, Share};
use crate::release::words::{guarding, member_standing, news, phase_of, share_of};

const BAR: u32 = 30;
/// Of a longer list, only those around the current step are shown.
const MOST_STEPS: usize = 10;

/// With `now`, times are relative to it.
pub fn picture(screen: &Screen, name: &str, view: &Overview, now: Option<Time>) -> String {
    let mut rows = Vec::new();
    let mut section = |title: &str, lines: Vec<Row>| {
        for (index, line) in lines.into_iter().enumerate() {
            rows.push(
                [vec![vec![Tone::Strong.on(if index == 0 { title } else { "" })]], line].concat(),
            );
        }
    };
    section("Steps", (!view.steps.is_empty()).then(|| vec![steps(view)]).into_iter().collect());
    section("Split", view.share.iter().map(|share| vec![bar(*share)]).collect());
    let pods = view.pods.iter().map(|group| {
        let tone = if group.ready >= group.wanted { Tone::Plain } else { Tone::Busy };
        let count = tone.on(format!("{}/{} ready", group.ready, group.wanted));
        vec![vec![group.role.into()], vec![count], vec![group.images.join(", ").into()]]
    });
    let is_shown = view.pods.iter().any(|group| group.images == view.images);
    let images = Some(view.images.join(", ")).filter(|images| !images.is_empty() && !is_shown);
    section("Images", images.into_iter().map(|images| vec![vec![images.into()]]).collect());
    section("Pods", pods.collect());
    let members = view.members.iter().map(|it| {
        let name = format!("{}/{}", it.kind.to_lowercase(), it.name);
        vec![vec![(&it.wave).into()], vec![name.into()], vec![member_standing(it).into()]]
    });
    section("Members", members.collect());
    let metrics = view
        .metrics
        .iter()
        .map(|it| vec![vec![(&it.name).into()], vec![(&it.limit).into()], points(it)]);
    section("Metrics", metrics.collect());
    section("Guard", view.guard.iter().map(|it| vec![vec![guarding(it, now).into()]]).collect());
    if let Some(wait) = view.waiting_for.as_ref().filter(|_| view.is_going_back()) {
        section("Waiting", vec![vec![vec![format!("for {}", wait.message).into()]]]);
    }
    let (title, news) = news(view, now);
    section(title, news.into_iter().map(|text| vec![vec![text.into()]]).collect());
    let pending = view.pending_commands.iter().map(|PendingCommand { command, revision }| {
        vec![vec![Tone::Busy.on(format!("{command}, for revision {revision}"))]]
    });
    section("Pending", pending.collect());
    screen.line(&headline(name, view)) + &screen.table(&rows)
}

pub fn tone_of(view: &Overview) -> Tone {
    match view.outcome {
        Outcome::Succeeded => Tone::Good,
        Outcome::Failed(_) | Outcome::Refused(_) | Outcome::Drifted(_) => Tone::Bad,
        Outcome::Unseen | Outcome::Underway => Tone::Busy,
    }
}

pub fn headline(name: &str, view: &Overview) -> Vec<Span> {
    let back = if view.went_back_to.as_ref() == Some(&view.revision) { "back at " } else { "" };
    let revision = Some(&view.revision).filter(|it| !it.is_empty());
    let revision = revision.map(|it| format!(", {back}revision {it}"));
    vec![
        Tone::Strong.on(name),
        " is ".into(),
        tone_of(view).on(phase_of(view)),
        revision.unwrap_or_default().into(),
    ]
}

fn steps(view: &Overview) -> Vec<Span> {
    let first =
        view.step.unwrap_or(0).saturating_sub(3).min(view.steps.len().saturating_sub(MOST_STEPS));
    let shown =
        view.steps.iter().enumerate().skip(first).take(MOST_STEPS).map(|(index, name)| match view
            .step
        {
            Some(at) if index < at => Tone::Good.on(format!("✓ {name}  ")),
            Some(at) if index == at => Tone::Busy.on(format!("▶ {name}  ")),
            _ => Tone::Faint.on(format!("· {name}  ")),
        });
    let more = |is_cut: bool| is_cut.then(|| Span::from("…  "));
    more(first > 0)
        .into_iter()
        .chain(shown)
        .chain(more(first + MOST_STEPS < view.steps.len()))
        .collect()
}

fn bar(share: Share) -> Vec<Span> {
    let filled = (share.percent.min(100) * BAR).div_ceil(100);
    let [new, old] =
        [("█", filled), ("░", BAR - filled)].map(|(block, count)| block.repeat(count as usize));
    vec![
        Tone::Busy.on(new),
        Tone::Faint.on(old),
        format!(" new revision: {}", share_of(share)).into(),
    ]
}

pub fn points(metric: &MetricLog) -> Vec<Span> {
    let points = metric.recent.iter().map(|point| match point.mark {
        Mark::Passed => Tone::Good.on(format!("✓ {}  ", point.value)),
        Mark::Held => Tone::Busy.on(format!("? {}  ", point.value)),
        Mark::Failed => Tone::Bad.on(format!("✗ {}  ", point.value)),
    });
    points.collect()
}
