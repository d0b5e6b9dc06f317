//! A YAML value that knows the line of each of its parts.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

#[derive(Clone, Debug)]
pub enum Tree {
    Scalar(Value),
    List(Vec<Part>),
    Map(Vec<(String, Part)>),
}

/// The line of an entry of a map is that of its key.
#[derive(Clone, Debug)]
pub struct Part {
    pub line: u64,
    pub tree: Tree,
}

impl Part {
    pub fn value(&self) -> Value {
        match &self.tree {
            Tree::Scalar(value) => value.clone(),
            Tree::List(items) => items.iter().map(Self::value).collect(),
            Tree::Map(entries) => {
                entries.iter().map(|(key, part)| (key.clone(), part.value())).collect()
            }
        }
    }

    /// Keeps the last of each key, as kubectl does, and notes the line and the path of each such.
    pub fn drop_repeated_keys(
        &mut self,
        path: &dyn Fn() -> String,
        found: &mut Vec<(u64, String)>,
    ) {
        match &mut self.tree {
            Tree::Scalar(_) => {}
            Tree::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.drop_repeated_keys(&|| format!("{}[{index}]", path()), found);
                }
            }
            Tree::Map(entries) => {
                let (mut seen, mut repeated) = (HashSet::new(), HashSet::new());
                entries.reverse();
                repeated.extend(
                    entries
                        .extract_if(.., |(key, _)| !seen.insert(key.clone()))
                        .map(|(key, _)| key),
                );
                entries.reverse();
                for (key, part) in entries {
                    let path =
                        || format!("{}.{key:.100}", path()).trim_start_matches('.').to_owned();
                    if repeated.contains(key) {
                        found.push((part.line, path()));
                    }
                    part.drop_repeated_keys(&path, found);
                }
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        let Tree::Map(entries) = &self.tree else { return None };
        entries.iter().find(|(key, _)| key == name).map(|(_, part)| part)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        let Tree::Scalar(value) = &self.get(name)?.tree else { return None };
        value.as_str()
    }

    /// The deepest part on a path such as `spec.metrics[0].name` or
    /// `metrics[errors].count`. None if not even its first name is here.
    pub fn follow(&self, path: &str) -> Option<&Self> {
        let (next, rest) = match &self.tree {
            Tree::Scalar(_) => return None,
            Tree::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                let named = items.iter().find(|item| item.text("name") == Some(index));
                (index.parse().ok().and_then(|at: usize| items.get(at)).or(named)?, rest)
            }
            Tree::Map(entries) => entries
                .iter()
                .filter_map(|(key, part)| Some((part, path.strip_prefix(key.as_str())?)))
                .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[', ' ', ':']))
                .min_by_key(|(_, rest)| rest.len())?,
        };
        next.follow(rest.strip_prefix('.').unwrap_or(rest)).or(Some(next))
    }
}

impl From<Spanned<Tree>> for Part {
    fn from(spanned: Spanned<Tree>) -> Self {
        Self { line: spanned.referenced.line(), tree: spanned.value }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    /// As kubectl does, it takes 2.0 for 2.
    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        let is_whole = value.fract() == 0.0 && value.abs() < 1e15;
        Ok(Tree::Scalar(if is_whole { (value as i64).into() } else { value.into() }))
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        Ok(Tree::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element::<Spanned<Tree>>()? {
            items.push(item.into());
        }
        Ok(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Tree, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, tree)) = access.next_entry::<Spanned<String>, Tree>()? {
            entries.push((key.value, Part { line: key.referenced.line(), tree }));
        }
        Ok(Tree::Map(entries))
    }
}
