//! Leaves out of an update the parts that the browser already has.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

use maud::{Markup, html};

#[derive(Default)]
pub struct Parts {
    hasher: RandomState,
    /// By the id of each part's element.
    sent: HashMap<String, u64>,
    drawn: HashMap<String, u64>,
}

impl Parts {
    /// `draw` makes one element with this id from `source`. If the last update had the same source,
    /// a placeholder stands for it. Parts do not nest.
    pub fn lazy(&mut self, id: &str, source: impl Hash, draw: impl FnOnce() -> Markup) -> Markup {
        let hash = self.hasher.hash_one(source);
        self.drawn.insert(id.to_owned(), hash);
        if self.sent.get(id) == Some(&hash) {
            html! { template id=(id) {} }
        } else {
            draw()
        }
    }

    pub fn part(&mut self, id: &str, element: Markup) -> Markup {
        self.lazy(id, self.hasher.hash_one(&element.0), || element)
    }

    /// Ends an update.
    pub fn finish(&mut self) {
        self.sent = std::mem::take(&mut self.drawn);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_sent_when_it_is_new_has_changed_or_comes_back() {
        let mut parts = Parts::default();
        let sent = [Some("a"), Some("a"), Some("b"), None, Some("b")].map(|text| {
            let drawn = text.map(|text| parts.part("x", html! { p #x { (text) } }));
            parts.finish();
            drawn.is_some_and(|it| it.0.starts_with("<p"))
        });
        assert_eq!(sent, [true, false, true, false, true]);
    }
}
