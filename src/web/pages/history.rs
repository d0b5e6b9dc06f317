//! A release's history, with the difference between two of its revisions.

use maud::{Markup, html};

use super::release::{Tab, footnotes, head};
use super::widgets::{Icon, Tone, ago, images, pill, sentence};
use super::{Canvas, Page, buttons, diff};
use crate::release::history::report::Report;
use crate::release::history::{LENGTH, Outcome, Row};
use crate::web::detail::Detail;
use crate::web::place::Comparison;

pub fn history(canvas: &mut Canvas<'_>, detail: &Detail, asked: &Comparison) -> Page {
    let report = detail.report();
    let body = html! {
        (head(canvas, detail, report.as_ref(), Tab::History))
        @match &report {
            None => p #newer .faint { "A newer Penstock keeps this history. Upgrade the dashboard." },
            Some(report) if report.history.latest.is_none() => p #none .faint { "It has no history yet." },
            Some(report) => div #columns .columns {
                ol #releases .history { @for row in report.history.rows().take(LENGTH) { (entry(canvas, detail, report, row)) } }
                div #right { (comparison(canvas, detail, report, asked)) }
            },
        }
        (footnotes(canvas, detail))
    };
    Page::new(format!("History of {}", detail.target.name()), body)
}

fn comparison(
    canvas: &mut Canvas<'_>,
    detail: &Detail,
    report: &Report,
    asked: &Comparison,
) -> Markup {
    let [from, to] = [&asked.from, &asked.to].map(|word| report.history.find(word));
    let unknown = [(&asked.from, from), (&asked.to, to)]
        .into_iter()
        .find(|(word, row)| !word.is_empty() && row.is_none());
    let pair = report.pair(from, to, detail.view.went_back_to.is_some());
    let choice = |label: &str, name: &str, chosen: Option<&Row>| {
        html! {
            label { (label) select name=(name) {
                @if chosen.is_none() { option value="" { "Choose" } }
                @for row in report.history.rows() {
                    option id={ (name) "-" (row.number) } value=(row.number) selected[chosen == Some(row)] { "Release " (row.number) ": " (row.revision) }
                }
            } }
        }
    };
    html! {
        form #compare .card.compare data-query {
            (choice("Compare", "from", pair.map(|it| it.0)))
            (choice("with", "to", pair.map(|it| it.1)))
        }
        @match (unknown, pair) {
            (Some((word, _)), _) => p.faint { "The history has no release " code { (word) } "." },
            (_, Some((from, to))) => (diff::card(canvas, "Changes", report, from, to)),
            (_, None) => p.faint { "There are no two revisions to compare yet." },
        }
    }
}

fn entry(canvas: &mut Canvas<'_>, detail: &Detail, report: &Report, row: &Row) -> Markup {
    let (item, now, id) = (report.item(row), canvas.now, format!("release-{}", row.number));
    let (tone, icon) = match item.result {
        Outcome::Succeeded => (Tone::Good, Icon::Check),
        Outcome::Failed => (Tone::Bad, Icon::Cross),
        Outcome::Undone => (Tone::Bad, Icon::Back),
        Outcome::Underway => (Tone::Busy, Icon::Play),
        Outcome::Superseded => (Tone::Plain, Icon::Clock),
    };
    let entry = html! {
        li id=(id) .card tabindex="-1" {
            div.title {
                h2 { "Release " (item.number) }
                (pill(tone, icon, &item.result.to_string()))
                @if item.live { span.pill.plain { "Live" } }
                div.buttons { (buttons::back_to(canvas, detail, report, row)) }
            }
            p.facts { code { (item.revision) } (images(&item.images)) }
            p.faint {
                @if let Some(started) = item.started { "Started " (ago(started, now)) }
                @if let Some(length) = item.length(now).filter(|_| item.ended.is_some()) { ", took " (length) }
                @if !item.changed.is_empty() { " · Changed " (item.changed.join(", ")) }
                @if let Some(origin) = item.origin() { " · " (sentence(origin)) }
            }
            @if let Some(failure) = item.failure() { p.failure { (sentence(&failure)) } }
            @for given in &item.commands { p.command { (Icon::Person) (sentence(&given.to_string())) ", " (ago(given.at, now)) } }
            @if !item.timeline.is_empty() {
                details id={ (id) "-timeline" } {
                    summary { "Timeline" }
                    ol.events { @for moment in &item.timeline { li.plain { i {} span { (moment.message) } (ago(moment.at, now)) } } }
                }
            }
        }
    };
    canvas.parts.part(&id, entry)
}
