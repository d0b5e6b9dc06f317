//! The HTML. All of it goes through `maud`, which escapes every value.

mod buttons;
mod chart;
mod diff;
pub mod frame;
mod history;
mod list;
mod members;
pub mod notices;
mod parts;
mod pods;
mod release;
mod widgets;

use axum::http::StatusCode;
use maud::Markup;

pub use self::history::history;
pub use self::list::list;
pub use self::parts::Parts;
pub use self::release::release;
use super::access::Viewer;
use crate::base::Time;

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    /// What goes in `<main>`.
    pub body: Markup,
}

/// What a page is drawn with.
pub struct Canvas<'a> {
    pub base: &'a str,
    pub viewer: &'a Viewer,
    pub now: Time,
    pub parts: &'a mut Parts,
}

impl Page {
    fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), body }
    }

    pub fn full_title(&self) -> String {
        format!("{} · Penstock", self.title)
    }
}
