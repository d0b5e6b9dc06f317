//! All releases, with those that need a person first.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::widgets::{Icon, Tone, ago, bar, sentence, status};
use super::{Canvas, Page, notices};
use crate::base::text;
use crate::object::Key;
use crate::release::overview::Overview;
use crate::release::words::{share_of, step_of, summary};
use crate::web::App;
use crate::web::board::{Entry, Listing, Section};
use crate::web::place::{Filter, Target};

/// So a page costs the browser the same in a cluster of any size.
const PAGE: usize = 100;
const MOST_WORDS: usize = 10;
const MOST_SEGMENTS: usize = 10;

/// A part of the list.
struct Group {
    /// Its value in a URL.
    key: &'static str,
    title: &'static str,
    tone: Tone,
    icon: Icon,
    holds: fn(Section) -> bool,
}

const GROUPS: [Group; 3] = [
    Group {
        key: "attention",
        title: "Needs a person",
        tone: Tone::Held,
        icon: Icon::Person,
        holds: |it| matches!(it, Section::Needs(_)),
    },
    Group {
        key: "underway",
        title: "Under way",
        tone: Tone::Busy,
        icon: Icon::Play,
        holds: |it| it == Section::Underway,
    },
    Group {
        key: "rest",
        title: "At rest",
        tone: Tone::Good,
        icon: Icon::Check,
        holds: |it| it == Section::AtRest,
    },
];

pub fn list(canvas: &mut Canvas<'_>, app: &App, listing: &Listing, filter: &Filter) -> Page {
    if listing.entries.is_empty() {
        return notices::empty(canvas, app, listing);
    }
    let mut found = matching(listing, filter);
    let counts =
        GROUPS.each_ref().map(|group| found.iter().filter(|it| (group.holds)(it.section)).count());
    let controls = controls(canvas, app, listing, filter, counts);
    if let Some(group) = GROUPS.iter().find(|it| it.key == filter.show) {
        found.retain(|it| (group.holds)(it.section));
    }
    found.sort_by_key(|it| it.section);
    let pages = found.len().div_ceil(PAGE).max(1);
    let number = filter.page.parse().unwrap_or(1).clamp(1, pages);
    let shown = found.chunks(PAGE).nth(number - 1).unwrap_or_default();
    let turn = |to: usize| Filter { page: to.to_string(), ..filter.clone() }.href(canvas.base);
    let pager = html! {
        @if pages > 1 {
            nav #pager .pager aria-label="Pages" {
                @if number > 1 { a #previous .button href=(turn(number - 1)) { "Previous" } }
                span { "Page " (number) " of " (pages) }
                @if number < pages { a #next .button href=(turn(number + 1)) { "Next" } }
            }
        }
    };
    let body = html! {
        h1 #title .unseen { "Releases" }
        (canvas.parts.part("filters", controls))
        @if !listing.gaps.is_empty() { div #gaps { (notices::gaps(listing)) } }
        @for (group, count) in GROUPS.iter().zip(counts) {
            @let entries: Vec<&Entry> = shown.iter().copied().filter(|it| (group.holds)(it.section)).collect();
            @if !entries.is_empty() { (table(canvas, group, count, &entries)) }
        }
        @if shown.is_empty() {
            section #none .notice { (Icon::Search) h2 { "No release matches" } p { a href={ (canvas.base) "/" } { "Clear the filters" } } }
        }
        (pager)
        footer #footnotes .faint {
            @if let Some(name) = &app.namespace { p { "Only the namespace " code { (name) } " is shown." } }
            @if !listing.is_whole { p { "You see the releases that you may list." } }
        }
    };
    Page::new(
        if counts[0] > 0 { format!("({}) Releases", counts[0]) } else { "Releases".to_owned() },
        body,
    )
}

fn matching<'a>(listing: &'a Listing, filter: &Filter) -> Vec<&'a Entry> {
    let query = filter.q.to_lowercase();
    let words: Vec<&str> = query.split_whitespace().take(MOST_WORDS).collect();
    let allows = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
    let matches = |it: &&Entry| {
        allows(&filter.kind, it.release.name)
            && allows(&filter.namespace, &it.view.namespace)
            && words.iter().all(|word| it.words.contains(word))
    };
    listing.entries.iter().map(AsRef::as_ref).filter(matches).collect()
}

fn controls(
    canvas: &Canvas<'_>,
    app: &App,
    listing: &Listing,
    filter: &Filter,
    counts: [usize; 3],
) -> Markup {
    let known = listing.entries.iter().map(|it| it.view.namespace.as_str());
    let namespaces: BTreeSet<&str> =
        known.chain([filter.namespace.as_str()]).filter(|it| !it.is_empty()).collect();
    let tile = |key: &str, title: &str, tone: Tone, icon: Option<Icon>, count: usize| {
        html! {
            label.tile.(if count > 0 { tone } else { Tone::Plain }) {
                input type="radio" name="show" value=(key) checked[filter.show == key];
                span.count { (count) }
                span.label { @if let Some(icon) = icon { (icon) } (title) }
            }
        }
    };
    html! {
        form #filters data-query action={ (canvas.base) "/" } {
            div.tiles role="radiogroup" aria-label="Show" {
                (tile("", "All releases", Tone::Plain, None, counts.iter().sum()))
                @for (group, count) in GROUPS.iter().zip(counts) {
                    (tile(group.key, group.title, group.tone, Some(group.icon), count))
                }
            }
            div.search role="search" {
                label.field {
                    (Icon::Search)
                    input #search type="search" name="q" value=(filter.q) maxlength="200" autocomplete="off"
                        aria-label="Search" aria-keyshortcuts="/" placeholder="Search by name, image, label or revision";
                    kbd aria-hidden="true" { "/" }
                }
                select name="namespace" aria-label="Namespace" {
                    option value="" { "All namespaces" }
                    @for name in namespaces {
                        option id={ "namespace-" (name) } value=(name) selected[name == filter.namespace] { (name) }
                    }
                }
                select name="kind" aria-label="Kind" {
                    option value="" { "All kinds" }
                    @for release in &app.board.releases {
                        option value=(release.name) selected[release.name == filter.kind] { (release.kind.name) }
                    }
                }
            }
        }
    }
}

fn table(canvas: &mut Canvas<'_>, group: &Group, count: usize, entries: &[&Entry]) -> Markup {
    html! {
        section id=(group.key) .group {
            h2 { (group.title) " " span.faint { (count) } }
            table.releases {
                thead { tr {
                    @for name in ["Release", "Status", "Progress", "Now", "Since"] { th scope="col" { (name) } }
                } }
                tbody { @for entry in entries { (row(canvas, entry)) } }
            }
        }
    }
}

fn row(canvas: &mut Canvas<'_>, entry: &Entry) -> Markup {
    let (view, release) = (&entry.view, entry.release);
    let target = Target { release, key: Key::new(release.kind, &view.namespace, &view.name) };
    let id = format!("{}/{}", view.namespace, target.name());
    let news = sentence(&text::excerpt(&summary(view, Some(canvas.now)), 240));
    let row = html! {
        tr id=(id) {
            th scope="row" {
                a href=(target.href(canvas.base)) { (view.name) }
                small { (view.namespace) " · " (view.kind) }
            }
            td.status { (status(view)) }
            td.progress { (progress(view)) }
            td.news {
                span { (news) }
                small { (text::excerpt(&view.images.join(", "), 200)) }
            }
            td.since { @if let Some(at) = entry.since { (ago(at, canvas.now)) } }
        }
    };
    canvas.parts.part(&id, row)
}

fn progress(view: &Overview) -> Markup {
    let step = step_of(view).map(|it| format!("Step {it}"));
    let words: Vec<String> = step.iter().cloned().chain(view.share.map(share_of)).collect();
    html! {
        @match (view.step.filter(|_| step.is_some()), view.share) {
            (Some(at), _) if view.steps.len() <= MOST_SEGMENTS => span.segments aria-hidden="true" {
                @for index in 0..view.steps.len() { i.done[index < at].current[index == at] {} }
            },
            (_, Some(share)) => (bar(share.percent)),
            _ => {}
        }
        small { (words.join(" · ")) }
    }
}
