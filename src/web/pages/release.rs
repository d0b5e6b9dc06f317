//! One release.

use maud::{Markup, html};

use super::widgets::{Icon, Tone, ago, images, sentence, standing, status};
use super::{Canvas, Page, buttons, chart, diff, members, notices, pods};
use crate::base::Time;
use crate::kinds::GROUP;
use crate::object::Object;
use crate::release::explanation::{Action, Need, actions, need, next};
use crate::release::history::report::Report;
use crate::release::overview::Overview;
use crate::release::words::{guarding, news};
use crate::web::detail::Detail;
use crate::web::place::{Filter, Target};

const MOST_EVENTS: usize = 30;

pub fn release(canvas: &mut Canvas<'_>, detail: &Detail) -> Page {
    let (view, report) = (&detail.view, detail.report());
    let pair = report
        .as_ref()
        .and_then(|it| Some((it, it.pair(None, None, view.went_back_to.is_some())?)));
    let body = html! {
        (head(canvas, detail, report.as_ref(), Tab::Overview))
        (explanation(canvas, detail))
        @if !view.steps.is_empty() { (canvas.parts.part("steps", steps(view, report.as_ref()))) }
        div #columns .columns {
            div #left {
                @if detail.target.release.is_group() { (members::card(canvas, view)) } @else { (pods::card(canvas, detail)) }
                @if !view.metrics.is_empty() { (canvas.parts.part("metrics", chart::card(view, report.as_ref(), canvas.now))) }
            }
            div #right {
                @if let Some((report, (from, to))) = pair { (diff::card(canvas, "What changed", report, from, to)) }
                (canvas.parts.part("events", events(canvas.now, &detail.events)))
            }
        }
        (footnotes(canvas, detail))
    };
    Page::new(format!("{} · {}", detail.target.name(), standing(view).2), body)
}

#[derive(PartialEq)]
pub enum Tab {
    Overview,
    History,
}

pub fn head(canvas: &Canvas<'_>, detail: &Detail, report: Option<&Report>, tab: Tab) -> Markup {
    let (view, here) = (&detail.view, detail.target.href(canvas.base));
    let namespace = Filter { namespace: view.namespace.clone(), ..Filter::default() };
    let current = |it: Tab| (it == tab).then_some("page");
    html! {
        header #head .head {
            nav.crumbs aria-label="Breadcrumb" {
                a href={ (canvas.base) "/" } { "Releases" } " / "
                a href=(namespace.href(canvas.base)) { (view.namespace) } " / " (view.kind)
            }
            div.title {
                h1 { (view.name) }
                span #status { (status(view)) }
                (buttons::all(canvas, detail, report))
            }
            p.facts {
                @if !view.revision.is_empty() { span { "Revision " code #revision { (view.revision) } } }
                (images(&view.images))
            }
            nav.tabs aria-label="Pages of this release" {
                a href=(here) aria-current=[current(Tab::Overview)] { "Overview" }
                @if !detail.target.release.is_group() {
                    a #history-tab href={ (here) "/history" } aria-current=[current(Tab::History)] { "History" }
                }
            }
        }
    }
}

pub fn footnotes(canvas: &Canvas<'_>, detail: &Detail) -> Markup {
    html! {
        footer #footnotes .faint {
            @for kind in &detail.hidden { p { (notices::hidden(canvas, &detail.view.namespace, kind)) } }
        }
    }
}

fn explanation(canvas: &Canvas<'_>, detail: &Detail) -> Markup {
    let (view, now) = (&detail.view, canvas.now);
    let ((tone, icon, _), (title, text)) = (standing(view), news(view, Some(now)));
    let since = view
        .waiting_for
        .as_ref()
        .filter(|_| title == "Waiting")
        .and_then(|it| Time::parse(&it.since));
    let flags = format!(" -n {}", view.namespace);
    let by_hand = actions(view).into_iter().filter(|(it, _)| !matches!(it, Action::Command(_)));
    html! {
        section #explanation .callout.(tone) aria-label="What happens next" {
            (icon)
            div {
                p.lead {
                    @match text {
                        Some(text) if title == "Waiting" => { "Waiting " (text) },
                        Some(text) => (sentence(&text)),
                        None if let Some(guard) = &view.guard => { "Guarded " (guarding(guard, Some(now))) },
                        None => "Nothing is under way.",
                    }
                }
                p { @if let Some(since) = since { "It began to wait " (ago(since, now)) ". " } strong { "Next: " } (next(view, now)) }
                @for (action, effect) in by_hand {
                    @match action {
                        Action::ExplainGroup(name) if let Some(group) = Target::named(&view.namespace, GROUP.name, name) => {
                            p { a #group href=(group.href(canvas.base)) { "See " (group.name()) } }
                        },
                        _ => p { (sentence(effect)) ": " code { (action.typed(&detail.target.name(), &flags)) } },
                    }
                }
                @for pending in &view.pending_commands {
                    p.pending { strong { "Queued: " } (pending.command) ", for revision " (pending.revision) }
                }
            }
        }
    }
}

/// The step at which it failed, if the history's name for that fits only one.
fn failed_step(view: &Overview, report: &Report) -> Option<usize> {
    let latest = report.history.latest.as_ref().filter(|_| need(view) == Some(Need::Failed))?;
    let name = latest.step.as_ref().filter(|_| latest.row.revision == view.revision)?;
    let first = view.steps.iter().position(|it| it == name);
    first.filter(|_| first == view.steps.iter().rposition(|it| it == name))
}

fn steps(view: &Overview, report: Option<&Report>) -> Markup {
    let ((tone, icon, _), step) =
        (standing(view), view.step.or_else(|| failed_step(view, report?)));
    html! {
        section #steps .card {
            h2 { @if view.kind == GROUP.kind.name { "Waves" } @else { "Steps" } }
            ol.timeline {
                @for (index, name) in view.steps.iter().enumerate() {
                    @match step {
                        Some(at) if index < at => li.done { span.dot { (Icon::Check) } span { (name) span.unseen { ", done" } } },
                        Some(at) if index == at => li.current.(tone) aria-current="step" { span.dot { (icon) } span { (name) } },
                        _ => li { span.dot aria-hidden="true" { (index + 1) } span { (name) } },
                    }
                }
            }
        }
    }
}

fn events(now: Time, events: &[Object]) -> Markup {
    let time = |event: &Object| {
        ["/lastTimestamp", "/eventTime"].iter().find_map(|at| Time::parse(event.text(at)))
    };
    let mut dated: Vec<_> = events.iter().map(|event| (time(event), event)).collect();
    // The names of one second's events are in the order in which they were made.
    dated.sort_by(|a, b| (b.0, b.1.name()).cmp(&(a.0, a.1.name())));
    html! {
        section #events .card {
            h2 { "Events" }
            @if dated.is_empty() { p.faint { "None to show. Kubernetes keeps them for an hour, and the history has each release's timeline." } }
            ol #event-list .events tabindex="0" aria-label="Events, newest first" {
                @for (at, event) in dated.into_iter().take(MOST_EVENTS) {
                    @let is_warning = event.text("/type") == "Warning";
                    li id={ "event-" (event.uid()) } .(if is_warning { Tone::Held } else { Tone::Plain }) {
                        @if is_warning { (Icon::Warning) span.unseen { "Warning: " } } @else { i {} }
                        span { (event.text("/message")) }
                        @if let Some(at) = at { (ago(at, now)) }
                    }
                }
            }
        }
    }
}
