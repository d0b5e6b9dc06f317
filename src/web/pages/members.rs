//! The members of a group, wave by wave.

use maud::{Markup, html};

use super::Canvas;
use super::widgets::{Icon, Tone, pill};
use crate::kinds::Release;
use crate::release::overview::Overview;
use crate::web::place::Target;

pub fn card(canvas: &Canvas<'_>, view: &Overview) -> Markup {
    html! {
        section #members .card {
            h2 { "Members" }
            @if view.members.is_empty() { p.faint { "No wave selects a release. Label the Canary, Rollout or ExtendedDaemonSet itself." } }
            @for wave in view.members.chunk_by(|a, b| a.wave == b.wave) {
                h3 { "Wave " (wave[0].wave) }
                ul.members {
                    @for member in wave {
                        @let (tone, icon) = look(&member.state);
                        @let target = Release::named(&member.kind).and_then(|it| Target::named(&view.namespace, it.name, &member.name));
                        li id={ "member-" (member.kind) "-" (member.name) } {
                            @match target {
                                Some(target) => a href=(target.href(canvas.base)) { (target.name()) },
                                None => span { (member.name) },
                            }
                            (pill(tone, icon, &member.state))
                            @if let Some(what) = member.waits_for.as_ref().filter(|_| member.state == "Waiting") { small.faint { "For " (what) } }
                        }
                    }
                }
            }
        }
    }
}

fn look(state: &str) -> (Tone, Icon) {
    match state {
        "Idle" => (Tone::Plain, Icon::Check),
        "Promoted" => (Tone::Good, Icon::Check),
        "Releasing" => (Tone::Busy, Icon::Play),
        "Waiting" => (Tone::Held, Icon::Clock),
        "RolledBack" => (Tone::Bad, Icon::Back),
        "Failed" => (Tone::Bad, Icon::Cross),
        _ => (Tone::Bad, Icon::Warning),
    }
}
