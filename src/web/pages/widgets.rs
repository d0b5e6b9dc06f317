//! Small things that several pages show. Each has a shape or a word, and never only a colour.

use maud::{Markup, Render, html};

use crate::base::Time;
use crate::base::time::age;
use crate::release::explanation::Need;
use crate::release::overview::Hold;
use crate::release::overview::Overview;
use crate::release::words::phase_of;
use crate::web::board::Section;

#[derive(Clone, Copy)]
pub enum Icon {
    Check,
    Cross,
    Warning,
    Play,
    Pause,
    Person,
    Question,
    Back,
    Again,
    Shield,
    Clock,
    Search,
}

impl Render for Icon {
    fn render(&self) -> Markup {
        let path = match self {
            Self::Check => "M3 8.5l3.5 3.5L13 4.5",
            Self::Cross => "M4 4l8 8M12 4l-8 8",
            Self::Warning => "M8 2l6.5 11.5h-13zM8 6.8v2.7M8 11.5v.1",
            Self::Play => "M5 3l8 5-8 5z",
            Self::Pause => "M5.5 3.5v9M10.5 3.5v9",
            Self::Person => "M8 2a2.7 2.7 0 100 5.4A2.7 2.7 0 008 2zM2.8 14a5.2 4.4 0 0110.4 0",
            Self::Question => "M5.3 5.5a2.7 2.7 0 114 2.4c-.9.5-1.3 1-1.3 2M8 13v.1",
            Self::Back => "M6 3L2.5 6.5 6 10M3 6.5h7a3.3 3.3 0 010 6.6H7",
            Self::Again => "M13.2 9a5.3 5.3 0 11-1.5-4.8L13.5 6M13.5 2.5V6H10",
            Self::Shield => "M8 1.8l5 1.9v4c0 3-2 5.3-5 6.5-3-1.2-5-3.5-5-6.5v-4z",
            Self::Clock => "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.5",
            Self::Search => "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14",
        };
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(path) {} } }
    }
}

/// A class of the style sheet.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Bad,
    Held,
    Busy,
    Plain,
}

pub fn pill(tone: Tone, icon: Icon, label: &str) -> Markup {
    html! { span.pill.(tone) { (icon) (label) } }
}

/// How a release stands, at a glance.
pub fn standing(view: &Overview) -> (Tone, Icon, &str) {
    let phase = phase_of(view);
    match Section::of(view) {
        Section::Needs(Need::Approval) => (Tone::Held, Icon::Person, "Needs approval"),
        Section::Needs(Need::Paused) => (Tone::Held, Icon::Pause, "Paused"),
        Section::Needs(Need::Failed) if view.went_back_to.is_some() => {
            (Tone::Bad, Icon::Back, phase)
        }
        Section::Needs(Need::Failed) => (Tone::Bad, Icon::Cross, phase),
        Section::Needs(Need::Refused | Need::Drifted) => (Tone::Bad, Icon::Warning, phase),
        Section::Underway if matches!(view.held_by, Some(Hold::Rule(_))) => {
            (Tone::Held, Icon::Clock, "Held")
        }
        // A Rollout calls a timed step that, and nobody has to act on one.
        Section::Underway if phase == "Paused" => (Tone::Busy, Icon::Play, "Progressing"),
        Section::Underway => (Tone::Busy, Icon::Play, phase),
        Section::AtRest if view.guard.is_some() => (Tone::Good, Icon::Shield, "Guarded"),
        Section::AtRest => (Tone::Good, Icon::Check, phase),
    }
}

pub fn status(view: &Overview) -> Markup {
    let (tone, icon, label) = standing(view);
    pill(tone, icon, label)
}

/// The new revision's share. The content security policy allows no inline style, hence SVG.
pub fn bar(percent: u32) -> Markup {
    html! {
        svg.bar aria-hidden="true" {
            rect.stable width="100%" height="100%" {}
            rect.new width={ (percent.min(100)) "%" } height="100%" {}
        }
    }
}

pub fn ago(at: Time, now: Time) -> Markup {
    let exact = at.whole_seconds();
    html! { time datetime=(exact) title=(exact) { (age(now.since(at))) " ago" } }
}

pub fn images(images: &[String]) -> Markup {
    html! { @for image in images { code.image { (image) } } }
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
