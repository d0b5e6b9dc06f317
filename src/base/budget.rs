//! What an object's author may make the operator spend, in steps of work and in bytes.
//!
//! Limits on single fields multiply, so all that repeats, expands or searches the author's input
//! draws on one [`Budget`]. It counts work and not time, so an object always gets the same answer.

use std::cell::Cell;

use serde_json::Value;

use super::Refusal;

/// A step is some tens of nanoseconds.
const STEPS: usize = 3_000_000;
const BYTES: usize = 24 << 20;
const BYTES_PER_STEP: usize = 16;
/// A text of a spec is held this often on its way into a request.
const COPIES_OF_TEXT: usize = 8;

/// Stands in an object for a field that was not parsed.
pub const TOO_LARGE: &str = "too large to be read";

/// What the parts of a [`Value`] take in memory, besides their text.
const MAP: usize = 640;
const LIST: usize = 128;
const ENTRY: usize = 64;

#[derive(Clone, Debug)]
pub struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
    /// Once it is, nothing more is granted.
    overdrawn: Cell<Option<Overdrawn>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overdrawn {
    #[error("takes too many steps")]
    Steps,
    #[error("takes too much memory")]
    Bytes,
}

impl Overdrawn {
    pub fn at(self, field: &str) -> Refusal {
        let problem = format!("{self}, with all else that this object asks for");
        Refusal::invalid(field, problem, "use fewer or shorter metrics, arguments and matches")
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: STEPS.into(), bytes: BYTES.into(), overdrawn: None.into() }
    }
}

impl Budget {
    pub fn steps(&self, count: usize) -> Result<(), Overdrawn> {
        self.draw(&self.steps, count, Overdrawn::Steps)
    }

    /// For memory that is about to be taken.
    pub fn bytes(&self, count: usize) -> Result<(), Overdrawn> {
        self.scan(count)?;
        self.draw(&self.bytes, count, Overdrawn::Bytes)
    }

    /// For going through this many bytes.
    pub fn scan(&self, length: usize) -> Result<(), Overdrawn> {
        self.steps(length / BYTES_PER_STEP)
    }

    /// For a text that goes into a request.
    pub fn text(&self, length: usize) -> Result<(), Overdrawn> {
        self.bytes(length.saturating_mul(COPIES_OF_TEXT))
    }

    pub fn copy_of(&self, value: &Value) -> Result<(), Overdrawn> {
        self.bytes(size(value))
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes.get()
    }

    /// Comes before work whose cost shows only once it is done.
    pub fn check(&self) -> Result<(), Overdrawn> {
        self.overdrawn.get().map_or(Ok(()), Err)
    }

    fn draw(&self, left: &Cell<usize>, count: usize, lack: Overdrawn) -> Result<(), Overdrawn> {
        self.check()?;
        match left.get().checked_sub(count) {
            Some(rest) => left.set(rest),
            None => self.overdrawn.set(Some(lack)),
        }
        self.check()
    }
}

/// About how many bytes a value takes.
pub fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) if !items.is_empty() => {
            LIST + items.iter().map(|item| ENTRY + size(item)).sum::<usize>()
        }
        Value::Object(fields) if !fields.is_empty() => {
            MAP + fields.iter().map(|(name, it)| ENTRY + name.len() + size(it)).sum::<usize>()
        }
        _ => 0,
    }
}

/// The same for JSON that has yet to be parsed, which can take a hundred times its length.
pub fn size_once_parsed(json: &[u8]) -> usize {
    let (mut size, mut is_in_text, mut bytes) = (json.len(), false, json.iter().peekable());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_text = !is_in_text,
            b'\\' => _ = bytes.next(),
            _ if is_in_text => {}
            b'{' if bytes.peek() != Some(&&b'}') => size += MAP + ENTRY,
            b'[' if bytes.peek() != Some(&&b']') => size += LIST + ENTRY,
            b',' => size += ENTRY,
            _ => {}
        }
    }
    size
}

/// JSON that was stored as text, where its object's author could have replaced it. Null if it is
/// no JSON, or far larger than any that Penstock stores.
pub fn parse_stored(json: &str) -> Value {
    let fits = size_once_parsed(json.as_bytes()) <= BYTES / 3;
    fits.then(|| serde_json::from_str(json).ok()).flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_is_granted_after_an_overdraft() {
        let budget = Budget::default();
        assert_eq!([budget.bytes(BYTES), budget.steps(1)], [Ok(()); 2]);
        assert_eq!([budget.bytes(1), budget.steps(1)], [Err(Overdrawn::Bytes); 2]);
    }

    #[test]
    fn a_text_tells_the_size_of_its_value() {
        let value = json!({"a": [{}, [], {"b": "{[,\"{"}, 1], "c": {"d": [[null]]}});
        let text = value.to_string();
        assert!(size_once_parsed(text.as_bytes()).abs_diff(size(&value)) <= text.len());
    }
}
