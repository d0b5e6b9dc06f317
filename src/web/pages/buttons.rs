//! The actions that apply to a release, and that the viewer may take.

use maud::{Markup, html};

use super::Canvas;
use super::widgets::Icon;
use crate::engine::command::Verb;
use crate::kinds::Restart;
use crate::object::kind::{RELEASE_APPROVAL, ROLLOUT};
use crate::release::Situation;
use crate::release::explanation::{Action, Need, actions, commands, need};
use crate::release::history::Row;
use crate::release::history::report::Report;
use crate::release::overview::{Hold, Outcome, Overview};
use crate::release::rules::approval::{APPROVE, APPROVE_THROUGH};
use crate::runtime::Right;
use crate::web::actions::{RESTART, position};
use crate::web::detail::Detail;

struct Button {
    action: String,
    label: String,
    icon: Icon,
    /// A class of the style sheet.
    look: &'static str,
    /// What is said before it is done, if it has to be confirmed.
    warning: Option<String>,
    to: Option<u32>,
}

fn may_command(canvas: &Canvas<'_>, detail: &Detail) -> bool {
    canvas.viewer.may(&Right::Patch(detail.target.key.clone()))
}

fn can_go_back(view: &Overview) -> bool {
    let is_refused = view.kind == ROLLOUT.name && matches!(view.outcome, Outcome::Refused(_));
    !is_refused && view.held_by != Some(Hold::Field("suspend"))
}

pub fn all(canvas: &Canvas<'_>, detail: &Detail, report: Option<&Report>) -> Markup {
    let (view, mut buttons) = (&detail.view, Vec::new());
    if may_command(canvas, detail) && !view.revision.is_empty() {
        buttons.extend(commands(view).into_iter().map(|verb| command(detail, verb)));
        // Before a promotion, going back is an abort.
        let is_promoted = view.situation == Situation::AtRest || view.guard.is_some();
        let report = report.filter(|_| is_promoted && can_go_back(view));
        buttons.extend(report.and_then(|it| Some(undo(it, it.history.way_back(None).ok()?))));
    }
    if canvas.viewer.may(&Right::Create(&RELEASE_APPROVAL, view.namespace.clone())) {
        let asked = actions(view).into_iter().find_map(|(action, _)| match action {
            Action::Approve { through_freeze } => Some(approve(through_freeze)),
            _ => None,
        });
        buttons.splice(..0, asked);
    }
    let is_due = |it: &Restart| {
        view.outcome == Outcome::Succeeded && canvas.viewer.may(&Right::Patch(it.key().clone()))
    };
    buttons.extend(detail.restart().filter(is_due).map(|it| restart(&it)));
    html! {
        div #actions .buttons tabindex="-1" {
            @for button in &buttons { (draw(canvas, detail, "", button)) }
            @if buttons.is_empty() && !may_command(canvas, detail) {
                span #read-only .faint { (Icon::Shield) "You may view this release, but not steer it." }
            }
        }
    }
}

/// For a row of the history.
pub fn back_to(canvas: &Canvas<'_>, detail: &Detail, report: &Report, row: &Row) -> Markup {
    let (view, history) = (&detail.view, &report.history);
    // The way to the spec's own revision is a retry.
    let applied = report.applied(view.went_back_to.is_some()).map(|it| &it.revision);
    let is_other =
        ![Some(&history.live), Some(&history.wanted), applied].contains(&Some(&row.revision));
    if !(row.was_promoted() && is_other && can_go_back(view) && may_command(canvas, detail)) {
        return html! {};
    }
    let button = Button { label: "Go back to this".to_owned(), look: "", ..undo(report, row) };
    draw(canvas, detail, &row.number.to_string(), &button)
}

fn command(detail: &Detail, verb: Verb) -> Button {
    let view = &detail.view;
    let step = view.step.and_then(|at| view.steps.get(at)).map(|it| format!("the step “{it}”"));
    let step = step.unwrap_or("the wait before its first step".to_owned());
    let is_gated = need(view) == Some(Need::Approval);
    let (label, icon, look, warning) = match verb {
        Verb::Promote => (
            "Promote",
            Icon::Check,
            if is_gated { "primary" } else { "" },
            Some(format!("This ends {step} now, whatever gate, pause or check holds it.")),
        ),
        Verb::PromoteFully => (
            "Promote fully",
            Icon::Play,
            "",
            Some("This skips all the steps, gates and checks that are left.".to_owned()),
        ),
        Verb::Abort => (
            "Abort",
            Icon::Cross,
            "danger",
            Some(
                "It is rolled back, and stays failed until a retry or another revision.".to_owned(),
            ),
        ),
        Verb::Pause => ("Pause", Icon::Pause, "", None),
        Verb::Resume => ("Resume", Icon::Play, "primary", None),
        Verb::Retry => (
            "Retry",
            Icon::Again,
            "",
            Some("The template in its spec is released again, from the first step.".to_owned()),
        ),
        Verb::Undo => ("Undo", Icon::Back, "danger", None),
    };
    let warning = match verb {
        _ if !detail.target.release.is_group() => warning,
        Verb::Promote => {
            Some("The first release that waits for others goes on without them.".to_owned())
        }
        Verb::PromoteFully => {
            Some("No release waits for another. Each still takes its own steps.".to_owned())
        }
        Verb::Retry => {
            Some("Every member that has failed is released again, wave by wave.".to_owned())
        }
        _ => warning,
    };
    Button { action: verb.to_string(), label: label.to_owned(), icon, look, warning, to: None }
}

fn approve(through_freeze: bool) -> Button {
    let (action, label, look, warning) = match through_freeze {
        false => {
            (APPROVE, "Approve", "primary", "This revision goes on, and the history names you.")
        }
        true => (
            APPROVE_THROUGH,
            "Let through",
            "",
            "This revision goes on through the freezes that are in force, and outside the windows. The history names you.",
        ),
    };
    let (action, label, warning) = (action.to_owned(), label.to_owned(), Some(warning.to_owned()));
    Button { action, label, icon: Icon::Check, look, warning, to: None }
}

fn undo(report: &Report, to: &Row) -> Button {
    let (number, images) = (to.number, report.item(to).images.join(", "));
    let warning = format!(
        "It goes back to release {number}, revision {} ({images}), with no steps and no analysis. Other objects, and any data that it wrote, stay as they are.",
        to.revision
    );
    let (action, label) = (Verb::Undo.to_string(), "Undo".to_owned());
    Button {
        action,
        label,
        icon: Icon::Back,
        look: "danger",
        warning: Some(warning),
        to: Some(number),
    }
}

fn restart(restart: &Restart) -> Button {
    let warning = match restart {
        Restart::InPlace(_) => "Its pods are replaced in turn, within maxUnavailable.",
        Restart::AsRelease(_) => {
            "The same template goes out as a new release, with its gates and analysis."
        }
    };
    let (action, label) = (RESTART.to_owned(), "Restart".to_owned());
    Button {
        action,
        label,
        icon: Icon::Again,
        look: "",
        warning: Some(warning.to_owned()),
        to: None,
    }
}

/// `suffix` tells its id from that of another with the same action.
fn draw(canvas: &Canvas<'_>, detail: &Detail, suffix: &str, button: &Button) -> Markup {
    let Button { action, label, icon, look, warning, to } = button;
    let (view, name) = (&detail.view, detail.target.name());
    let verb = if to.is_some() { "Undo" } else { label };
    let question = format!("{verb} revision {} of {name}?", view.revision);
    html! {
        button id={ (action) (suffix) } class=(look) type="button" title=(question)
            data-url=(detail.target.href(canvas.base)) data-action=(action) data-revision=(view.revision)
            data-step=(position(view)) data-to=[to] data-warning=[warning] { (icon) (label) }
    }
}
