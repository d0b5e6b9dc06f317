//! The split between the revisions, and the pods or nodes of each.

use maud::{Markup, html};

use super::Canvas;
use super::widgets::{bar, images, sentence};
use crate::release::overview::{Group, Outcome, Overview, Placement, Share, Whole};
use crate::release::words::share_of;
use crate::web::detail::Detail;

const MOST_PODS: u32 = 120;
/// A change to one node sends only this many again.
const NODES_IN_A_PART: usize = 100;

pub fn card(canvas: &mut Canvas<'_>, detail: &Detail) -> Markup {
    let (view, nodes) = (&detail.view, &detail.placements);
    let split = html! {
        @if let Some(share) = view.share {
            div #split .split {
                p { span { i.cell.new {} "New revision " strong { (share_of(share)) } } span { i.cell.stable {} "The one before " strong { (rest(share)) } } }
                @if !matches!(share.of, Whole::MirroredTraffic | Whole::MatchingTraffic) { (bar(share.percent)) }
            }
        }
    };
    html! {
        section #pods .card {
            h2 { (if nodes.is_empty() { "Traffic and pods" } else { "Nodes" }) }
            (split)
            @if view.pods.is_empty() { p.faint { "No pods to show." } }
            @for group in &view.pods {
                div id={ "group-" (group.name) } .revision {
                    p {
                        i.cell.(shape(view, group)) {} strong { (sentence(group.role)) } (images(&group.images))
                        span.ready { (group.ready) "/" (group.wanted) " ready" }
                    }
                    @if nodes.is_empty() { (pods(view, group)) }
                }
            }
            @if !nodes.is_empty() { (grid(canvas, view, nodes)) }
        }
    }
}

fn rest(share: Share) -> String {
    match share.of {
        Whole::MirroredTraffic => "gives all replies".to_owned(),
        Whole::MatchingTraffic => "the rest".to_owned(),
        _ => format!("{}%", 100_u32.saturating_sub(share.percent)),
    }
}

/// A class of the style sheet.
fn shape(view: &Overview, group: &Group) -> &'static str {
    let has = |role: &str| view.pods.iter().any(|it| it.role == role);
    // An ExtendedDaemonSet's new revision is the active one from when it goes to all nodes.
    let is_spreading = view.outcome == Outcome::Underway && has("old") && !has("canary");
    match group.role {
        "canary" | "new" => "new",
        "active" if is_spreading => "new",
        "old" => "old",
        _ => "stable",
    }
}

fn pods(view: &Overview, group: &Group) -> Markup {
    let (count, shape) = (group.wanted.max(group.ready), shape(view, group));
    // Of a large group, each cell stands for several pods.
    let cells = count.min(MOST_PODS);
    let ready = u64::from(group.ready) * u64::from(cells) / u64::from(count.max(1));
    html! {
        div.cells aria-hidden="true" { @for index in 0..cells { i.cell.(shape).unready[u64::from(index) >= ready] {} } }
    }
}

fn grid(canvas: &mut Canvas<'_>, view: &Overview, nodes: &[Placement]) -> Markup {
    let cell = |pod: &Placement| {
        let group = view.pods.iter().find(|it| it.name == pod.group);
        let (role, shape) = group.map_or(("old", "old"), |it| (it.role, shape(view, it)));
        let label =
            format!("{}: {role}, {}", pod.node, if pod.is_ready { "ready" } else { "not ready" });
        html! { i.cell.(shape).unready[!pod.is_ready] role="img" title=(label) {} }
    };
    let shapes: Vec<_> = view.pods.iter().map(|it| (&it.name, it.role, shape(view, it))).collect();
    html! {
        div #nodes .cells.dense[nodes.len() > 300] role="group" aria-label="Nodes" {
            @for (index, some) in nodes.chunks(NODES_IN_A_PART).enumerate() {
                @let id = format!("nodes-{index}");
                (canvas.parts.lazy(&id, (some, &shapes), || html! { span id=(id) { @for pod in some { (cell(pod)) } } }))
            }
        }
        p.faint { "One for each node. A hollow one is not ready." }
    }
}
