//! What differs between two revisions. No Secret's value is at hand here, so none can show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Config, Content};
use crate::object::PodTemplate;

/// Unchanged lines around each change in a file.
const CONTEXT: usize = 2;

/// With neither side, the field has changed and its values are not kept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// As in `spec.containers[shop].image` or `configmap/settings[mode]`.
    pub field: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// In a word or two, such as `image`.
    #[serde(skip)]
    topic: String,
}

pub enum Line {
    Removed(String),
    Added(String),
    Same(String),
    /// In place of lines that are not shown.
    Remark(&'static str),
}

impl Change {
    /// After `patience`, the lines that differ are still all given, and some others with them.
    pub fn lines(&self, patience: Duration) -> Vec<Line> {
        if self.from.is_none() && self.to.is_none() {
            return vec![Line::Remark("differs, and its values are not kept")];
        }
        // So that a last line with no break after it still matches itself.
        let [from, to] = [&self.from, &self.to]
            .map(|it| it.as_ref().map(|it| format!("{it}\n")).unwrap_or_default());
        let (diff, mut lines) =
            (TextDiff::configure().timeout(patience).diff_lines(&from, &to), Vec::new());
        for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
            lines.extend((index > 0).then_some(Line::Remark("...")));
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                let text = change.value().trim_end_matches('\n').to_owned();
                lines.push(match change.tag() {
                    ChangeTag::Delete => Line::Removed(text),
                    ChangeTag::Insert => Line::Added(text),
                    ChangeTag::Equal => Line::Same(text),
                });
            }
        }
        lines
    }
}

pub fn between(old: &Content, new: &Content) -> Vec<Change> {
    let mut changes = Vec::new();
    let [from, to] = [old, new].map(|it| PodTemplate(it.template.clone()).canonical());
    compare("", "", &from, &to, &mut changes);
    for id in old.configs.keys().chain(new.configs.keys()).collect::<BTreeSet<_>>() {
        compare_configs(id, old.configs.get(id), new.configs.get(id), &mut changes);
    }
    changes
}

/// What the changes are about, each once.
pub fn topics(changes: &[Change]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    changes.iter().map(|it| it.topic.clone()).filter(|topic| seen.insert(topic.clone())).collect()
}

fn shown(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The items of a list in which each has a name of its own, as containers do.
fn by_name(list: &Value) -> Option<BTreeMap<&str, &Value>> {
    let items = if list.is_null() { &[][..] } else { list.as_array()? };
    let named = items.iter().map(|item| Some((item["name"].as_str()?, item)));
    named.collect::<Option<BTreeMap<_, _>>>().filter(|named| named.len() == items.len())
}

fn compare(field: &str, topic: &str, from: &Value, to: &Value, changes: &mut Vec<Change>) {
    let (before, is_map) = (changes.len(), |it: &Value| it.is_object() || it.is_null());
    if from == to {
        return;
    } else if is_map(from) && is_map(to) {
        let keys = [from, to].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        for key in keys.collect::<BTreeSet<_>>() {
            let is_vague =
                ["", "spec", "metadata", "containers", "initContainers"].contains(&topic);
            let inner = if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
            compare(&inner, if is_vague { key } else { topic }, &from[key], &to[key], changes);
        }
    } else if let Some((old, new)) = by_name(from).zip(by_name(to)) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let [from, to] = [&old, &new].map(|it| it.get(name).copied().unwrap_or(&Value::Null));
            let field = format!("{field}[{name}]");
            match from.is_null() || to.is_null() {
                true => changes.push(whole(&field, topic, from, to)),
                false => compare(&field, topic, from, to, changes),
            }
        }
    }
    // Also for a list whose order alone differs, and for an empty map that comes or goes.
    if changes.len() == before {
        changes.push(whole(field, topic, from, to));
    }
}

fn whole(field: &str, topic: &str, from: &Value, to: &Value) -> Change {
    Change { field: field.to_owned(), from: shown(from), to: shown(to), topic: topic.to_owned() }
}

fn compare_configs(
    id: &str,
    old: Option<&Config>,
    new: Option<&Config>,
    changes: &mut Vec<Change>,
) {
    if old.map(|it| &it.checksum) == new.map(|it| &it.checksum) {
        return;
    }
    let are_known = [old, new].into_iter().flatten().all(|it| it.values.is_some());
    let value = |config: Option<&Config>, key: &String| {
        let config = config.filter(|it| it.keys.contains(key))?;
        let values = config.values.as_ref().filter(|_| are_known).unwrap_or(&Value::Null);
        let binary = values["binaryData"][key]
            .as_str()
            .map(|it| format!("(binary {})", crate::base::text::digest(it)));
        Some(shown(&values["data"][key]).or(binary).unwrap_or("(not kept)".to_owned()))
    };
    let change = |field, from, to| Change { field, from, to, topic: id.to_owned() };
    let keys: BTreeSet<_> = [old, new].into_iter().flatten().flat_map(|it| &it.keys).collect();
    let each = keys
        .into_iter()
        .map(|key| change(format!("{id}[{key}]"), value(old, key), value(new, key)));
    let (before, differing) = (changes.len(), each.filter(|it| it.from != it.to));
    changes.extend(differing);
    if changes.len() == before || !are_known && old.is_some() && new.is_some() {
        changes.push(change(id.to_owned(), None, None));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn content(containers: Value, configs: &[(&str, Value)]) -> Content {
        let mut content = Content::of(json!({"spec": {"containers": containers}}));
        for (id, data) in configs {
            let checksum = crate::base::text::digest(&data.to_string());
            content.add((*id).to_owned(), &json!({"data": data}).into(), checksum, String::new());
        }
        content
    }

    fn told(old: &Content, new: &Content) -> Vec<String> {
        let side = |it: Option<String>| it.unwrap_or("-".to_owned());
        let changes = between(old, new).into_iter();
        changes.map(|it| format!("{} {} {}", it.field, side(it.from), side(it.to))).collect()
    }

    #[test]
    fn items_are_matched_by_name_and_defaults_are_no_change() {
        let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "2"}));
        let old = content(json!([{"name": "app", "image": "a:1", "env": [a, b]}]), &[]);
        let app =
            json!({"name": "app", "image": "a:2", "env": [b], "imagePullPolicy": "IfNotPresent"});
        let new = content(json!([app]), &[]);
        assert_eq!(
            told(&old, &new),
            [
                format!("spec.containers[app].env[A] {a} -"),
                "spec.containers[app].image a:1 a:2".into()
            ]
        );
        assert_eq!(topics(&between(&old, &new)), ["env", "image"]);
        let reordered = content(json!([{"name": "app", "image": "a:1", "env": [b, a]}]), &[]);
        assert_eq!(topics(&between(&old, &reordered)), ["env"]);
        assert_eq!(between(&old, &old), []);
    }

    #[test]
    fn a_config_map_shows_its_values_and_a_secret_or_a_huge_one_only_its_keys() {
        let of = |word: &str, more: Value| {
            let keys = json!({"key": word, "more": more});
            let huge = json!({"blob": word.repeat(1 << 20)});
            let configs = [
                ("configmap/app", json!({"mode": word})),
                ("configmap/huge", huge),
                ("secret/keys", crate::base::fields::without_nulls(keys)),
            ];
            content(json!([]), &configs)
        };
        assert_eq!(
            told(&of("a", Value::Null), &of("b", json!("c"))),
            [
                "configmap/app[mode] a b",
                "configmap/huge - -",
                "secret/keys[more] - (not kept)",
                "secret/keys - -"
            ]
        );
    }
}
