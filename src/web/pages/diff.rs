//! What differs between two revisions.

use std::time::Duration;

use maud::{Markup, html};

use super::Canvas;
use crate::release::history::Row;
use crate::release::history::changes::{self, Change, Line};
use crate::release::history::report::Report;

const MOST_FIELDS: usize = 100;
const MOST_LINES: usize = 200;
/// For each field. Every viewer's pages are drawn by the same two threads.
const PATIENCE: Duration = Duration::from_millis(10);

pub fn card(canvas: &mut Canvas<'_>, title: &str, report: &Report, from: &Row, to: &Row) -> Markup {
    let contents = report.content(from).zip(report.content(to));
    let source = ([from, to].map(|row| (row.number, &row.revision)), contents.is_some());
    canvas.parts.lazy("diff", source, || {
        html! {
            section #diff .card {
                h2 { (title) " " span.faint { "from release " (from.number) " to " (to.number) } }
                @match contents.map(|(old, new)| changes::between(old, new)) {
                    None => p.faint { "The record of one of them is gone, or cannot be read." },
                    Some(changes) if changes.is_empty() => p.faint { "No difference." },
                    Some(changes) => {
                        @for change in changes.iter().take(MOST_FIELDS) { (field(change)) }
                        @if changes.len() > MOST_FIELDS { (rest()) }
                    }
                }
            }
        }
    })
}

fn field(change: &Change) -> Markup {
    let lines = change.lines(PATIENCE);
    html! {
        div.diff {
            h3 { (change.field) }
            @for line in lines.iter().take(MOST_LINES) {
                @match line {
                    Line::Removed(text) => del { "- " (text) },
                    Line::Added(text) => ins { "+ " (text) },
                    Line::Same(text) => span { "  " (text) },
                    Line::Remark(text) => span.faint { "  " (text) },
                }
            }
        }
        @if lines.len() > MOST_LINES { (rest()) }
    }
}

fn rest() -> Markup {
    html! { p.faint { "There is more, which " code { "penstock diff" } " shows." } }
}
