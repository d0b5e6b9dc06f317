//! The reply to a scrape. It has 3 kB for each object, and none of it can be sent before all are
//! read, so it is held compressed.

use std::collections::BTreeMap;

use lz4_flex::{compress_prepend_size, decompress_size_prepended};

use crate::engine::meter::Meter;

/// The parts of each family of series, by its heading.
#[derive(Default)]
pub struct Exposition(BTreeMap<String, Vec<Box<[u8]>>>);

impl Exposition {
    /// Its series must be in no other meter.
    pub fn add(&mut self, meter: Meter) {
        for (heading, lines) in meter.into_text() {
            let part = compress_prepend_size(lines.as_bytes()).as_slice().into();
            self.0.entry(heading).or_default().push(part);
        }
    }

    pub fn into_chunks(self) -> impl Iterator<Item = Vec<u8>> {
        self.0.into_iter().flat_map(|(heading, parts)| {
            let parts = parts.into_iter().filter_map(|it| decompress_size_prepended(&it).ok());
            std::iter::once(heading.into_bytes()).chain(parts)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_from_several_meters_stands_together_under_one_heading() {
        let mut exposition = Exposition::default();
        for namespace in ["a", "b"] {
            let mut meter = Meter::default();
            meter.set("pods", &[("namespace", namespace)], 2);
            meter.count("errors", &[("namespace", namespace)]);
            exposition.add(meter);
        }
        let expected = r#"# TYPE errors counter
errors{namespace="a"} 1
errors{namespace="b"} 1
# TYPE pods gauge
pods{namespace="a"} 2
pods{namespace="b"} 2
"#;
        assert_eq!(
            String::from_utf8(exposition.into_chunks().flatten().collect()).unwrap(),
            expected
        );
    }
}
