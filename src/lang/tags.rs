//! Argo's `{{name}}` tags, which stand for a value and hold no logic.

use crate::base::{Budget, Refusal};

/// `text` with each tag replaced by its value. `cure` is the advice for a tag that has none.
pub fn fill<'v>(
    text: &str,
    field: &str,
    value_of: impl Fn(&str) -> Option<&'v String>,
    cure: &str,
    budget: &Budget,
) -> Result<String, Refusal> {
    let pay = |text: &str| budget.text(text.len()).map_err(|lack| lack.at(field));
    pay(text)?;
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, opened)) = rest.split_once("{{") {
        let (tag, after) = opened
            .split_once("}}")
            .ok_or_else(|| Refusal::invalid(field, "has a {{ with no }}", "close it"))?;
        let value = value_of(tag.trim()).ok_or_else(|| {
            Refusal::invalid(field, format!("failed to resolve {{{{{tag}}}}}"), cure)
        })?;
        pay(value)?;
        filled.extend([before, value]);
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str, value: &str) -> Result<String, Refusal> {
        let value = value.to_owned();
        fill(text, "args[0]", |name| (name == "a").then_some(&value), "use a", &Budget::default())
    }

    #[test]
    fn a_value_is_not_searched_for_tags() {
        assert_eq!(filled("<{{ a }}|{{a}}>", "{{b}}").unwrap(), "<{{b}}|{{b}}>");
    }

    #[test]
    fn a_long_value_cannot_be_repeated_without_bound() {
        let half = "x".repeat(1 << 19);
        assert_eq!(filled("{{a}}{{a}}", &half).unwrap().len(), 1 << 20);
        assert!(filled(&"{{a}}".repeat(7), &half).is_err());
    }
}
