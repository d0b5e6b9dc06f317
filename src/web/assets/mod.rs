//! The files that are built into the program.

use std::sync::LazyLock;

use crate::base::text;

/// A name, a media type and the text.
pub const ASSETS: [(&str, &str, &str); 4] = [
    ("app.js", "text/javascript; charset=utf-8", include_str!("app.js")),
    ("morph.js", "text/javascript; charset=utf-8", include_str!("morph.js")),
    ("style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// It changes with any of them, so a browser may keep them for good.
static VERSION: LazyLock<String> = LazyLock::new(|| text::digest(&ASSETS.map(|it| it.2).concat()));

pub fn path(base: &str, name: &str) -> String {
    format!("{base}/assets/{}/{name}", *VERSION)
}
