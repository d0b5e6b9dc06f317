//! Regular expressions that users write, compiled and matched within a budget.

use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::nfa::thompson::{Compiler, Config, WhichCaptures};
use regex_syntax::hir::{Hir, HirKind};

use crate::base::Budget;
use crate::base::budget::Overdrawn;

/// In bytes, once compiled.
const LARGEST: usize = 1 << 20;
const STEPS_PER_CHARACTER: usize = 20;
const STEPS_PER_CLASS: usize = 500;
/// Ignoring case goes through every character of a class, and there are a million.
const STEPS_PER_FOLDED_CLASS: usize = 100_000;
/// On a long text, few of a pattern's positions are in play at once, unless it is made for that.
const SHORT_TEXT: usize = 4096;

pub struct Pattern {
    machine: PikeVM,
    cache: Cache,
    positions: usize,
}

impl Pattern {
    /// None if it is no regular expression, or too large a one.
    pub fn compile(text: &str, budget: &Budget) -> Result<Option<Self>, Overdrawn> {
        budget.steps(steps_to_parse(text))?;
        let Ok(tree) = regex_syntax::parse(text) else { return Ok(None) };
        let config =
            Config::new().nfa_size_limit(Some(LARGEST)).which_captures(WhichCaptures::Implicit);
        let compiled = Compiler::new().configure(config).build_from_hir(&tree).ok();
        let size = compiled.as_ref().map_or(LARGEST, |it| it.memory_usage());
        budget.steps(size / 2)?;
        budget.bytes(size * 4)?;
        Ok(compiled.and_then(|it| PikeVM::new_from_nfa(it).ok()).map(|machine| Self {
            cache: machine.create_cache(),
            positions: positions(&tree),
            machine,
        }))
    }

    pub fn is_in(&mut self, text: &str, budget: &Budget) -> Result<bool, Overdrawn> {
        let per_position = text.len().min(SHORT_TEXT) / 4 + text.len() / 32;
        budget.steps(
            self.positions.saturating_mul(per_position + 1).saturating_add(text.len() / 4),
        )?;
        Ok(self.machine.is_match(&mut self.cache, text))
    }
}

fn steps_to_parse(text: &str) -> usize {
    let flags = text.split("(?").skip(1).filter_map(|rest| rest.split([':', ')', '<']).next());
    let folds = flags.into_iter().any(|flags| flags.contains('i'));
    let escapes =
        text.split('\\').skip(1).filter(|it| it.starts_with(|c| "pPwWdDsSxuU".contains(c)));
    let wide = escapes.count()
        + text.chars().filter(|c| !c.is_ascii()).count()
        + text.matches("[^").count()
        + text.matches("[:^").count();
    let each = if folds && (text.contains('[') || text.contains("\\p") || text.contains("\\P")) {
        STEPS_PER_FOLDED_CLASS
    } else {
        STEPS_PER_CLASS
    };
    wide.saturating_mul(each).saturating_add(text.len().saturating_mul(STEPS_PER_CHARACTER))
}

/// How many places a match can be at, which bounds the work for each byte of a text.
fn positions(tree: &Hir) -> usize {
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(it) => {
            positions(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize)
        }
        kind => kind.subs().iter().map(positions).fold(1, usize::saturating_add),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_in(pattern: &str, text: &str) -> Result<Option<bool>, Overdrawn> {
        let budget = Budget::default();
        Pattern::compile(pattern, &budget)?.map(|mut it| it.is_in(text, &budget)).transpose()
    }

    #[test]
    fn usual_patterns_fit_on_the_largest_reply() {
        let page = format!("{} Status: OK", "é".repeat(1 << 19));
        assert_eq!(is_in(r"(?i)status:\s+(ok|[a-z]+ing)\b", &page), Ok(Some(true)));
        assert_eq!([is_in(r"^\pL+$", "é1"), is_in("(", "")], [Ok(Some(false)), Ok(None)]);
    }

    #[test]
    fn costly_ones_are_refused_before_the_work() {
        for (pattern, length) in [
            (r"(?i)[\x00-\x{10FFFF}]".repeat(300), 0),
            (format!("(?i){}", "[[:^alpha:]a]".repeat(5000)), 0),
            ("(a?){900}b".to_owned(), 1 << 20),
        ] {
            assert_eq!(is_in(&pattern, &"a".repeat(length)), Err(Overdrawn::Steps));
        }
    }
}
