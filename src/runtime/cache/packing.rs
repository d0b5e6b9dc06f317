//! Cached objects take little room as compressed text, and are parsed when they are read.

use std::cell::RefCell;
use std::collections::VecDeque;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

use crate::base::budget::size_once_parsed;
use crate::object::Object;

/// Each packing reads all of the sample.
const LONGEST_SAMPLE: u16 = 32 << 10;
/// An object that shrinks by less than this factor has something that the sample lacks.
const WELL_PACKED: usize = 8;
/// A pass reads some objects more than once. Keeping 16 took megabytes, and saved no CPU in a burst.
const MOST_KEPT_PARSED: usize = 2;
/// In bytes of memory. A larger object is parsed at each reading.
const LARGEST_KEPT_PARSED: usize = 1 << 20;
/// JSON text this short never parses to more than `LARGEST_KEPT_PARSED`.
const SURELY_SMALL: usize = 6 << 10;

/// For the objects of one kind.
pub struct Packer {
    /// A few objects end to end. The others are much like them, and are stored as differences.
    /// It only grows, so that nothing has to be packed again.
    sample: Vec<u8>,
    /// The serial from which another object may join it. Doubling that leaves room for shapes that
    /// come late, such as an object with a status.
    next_sample: u64,
    packed: u64,
    /// By serial, the latest to be read first.
    parsed: RefCell<VecDeque<(u64, Object)>>,
}

pub struct Packed {
    serial: u64,
    bytes: Box<[u8]>,
    /// How much of the sample there was.
    sampled: u16,
    is_small: bool,
}

impl Packer {
    /// A sample outlives its object, which a Secret's text must not.
    pub fn new(takes_a_sample: bool) -> Self {
        let next_sample = if takes_a_sample { 0 } else { u64::MAX };
        Self { sample: Vec::new(), next_sample, packed: 0, parsed: RefCell::default() }
    }

    pub fn pack(&mut self, json: &str) -> Packed {
        // A copy, since shrinking the buffer in place would leave its tail unused.
        let bytes: Box<[u8]> =
            compress_prepend_size_with_dict(json.as_bytes(), &self.sample).as_slice().into();
        let sampled = self.sample.len().try_into().unwrap_or(LONGEST_SAMPLE);
        self.packed += 1;
        if self.packed >= self.next_sample && bytes.len() > json.len() / WELL_PACKED {
            self.sample.extend(json.bytes().take((LONGEST_SAMPLE - sampled).into()));
            self.next_sample = 2 * self.packed;
        }
        let is_small =
            json.len() <= SURELY_SMALL || size_once_parsed(json.as_bytes()) <= LARGEST_KEPT_PARSED;
        Packed { serial: self.packed, bytes, sampled, is_small }
    }

    pub fn unpack(&self, packed: &Packed) -> Option<Object> {
        let object = match self.take(packed) {
            Some(object) => object,
            None => {
                let sample = self.sample.get(..packed.sampled.into())?;
                let text = decompress_size_prepended_with_dict(&packed.bytes, sample).ok()?;
                Object::parse(str::from_utf8(&text).ok()?)
            }
        };
        self.keep(packed, object.clone());
        Some(object)
    }

    pub fn discard(&self, packed: Packed) {
        self.take(&packed);
    }

    fn take(&self, packed: &Packed) -> Option<Object> {
        let mut parsed = self.parsed.borrow_mut();
        let position = parsed.iter().position(|(serial, _)| *serial == packed.serial)?;
        parsed.remove(position).map(|(_, object)| object)
    }

    fn keep(&self, packed: &Packed, object: Object) {
        if packed.is_small {
            let mut parsed = self.parsed.borrow_mut();
            parsed.truncate(MOST_KEPT_PARSED - 1);
            parsed.push_front((packed.serial, object));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = include_str!("../../../tests/data/full-template-stored.json");

    #[test]
    fn objects_of_any_size_come_back_whole_whether_or_not_they_were_kept_parsed() {
        for takes_a_sample in [true, false] {
            let mut packer = Packer::new(takes_a_sample);
            let text = |n: usize| {
                format!(r#"{{"é":"{}","n":{n},"t":{TEMPLATE}}}"#, "ü".repeat(20_000 >> (n % 16)))
            };
            let all: Vec<Packed> = (0..80).map(|n| packer.pack(&text(n))).collect();
            for n in (0..80).chain((0..80).rev()) {
                assert_eq!(packer.unpack(&all[n]), Some(Object::parse(&text(n))));
            }
            assert_eq!(packer.parsed.borrow().len(), MOST_KEPT_PARSED);
        }
    }

    #[test]
    fn objects_alike_take_a_fraction_of_their_text_whatever_came_first() {
        for unlike in [0, 1, 100] {
            let mut packer = Packer::new(true);
            (0..unlike).for_each(|n| _ = packer.pack(&format!(r#"{{"n":{n}}}"#)));
            (0..=unlike).for_each(|_| _ = packer.pack(TEMPLATE));
            let like_it = TEMPLATE.replace("1.5Gi", "2Gi").replace("hostPID", "future");
            assert!(packer.pack(&like_it).bytes.len() < like_it.len() / 20);
        }
    }

    #[test]
    fn nothing_is_left_of_a_secret_that_has_gone() {
        let mut packer = Packer::new(false);
        let packed = packer.pack(r#"{"data":"secret"}"#);
        packer.unpack(&packed).unwrap();
        packer.discard(packed);
        assert_eq!((packer.sample.len(), packer.parsed.borrow().len()), (0, 0));
    }
}
