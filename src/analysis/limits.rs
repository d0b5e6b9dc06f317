/// Inclusive bounds on a measurement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breach {
    pub value: f64,
    /// `<` or `>`.
    pub relation: char,
    pub limit: f64,
}

impl Limits {
    /// The bounds in words, for people to read.
    pub fn describe(&self, unit: &str) -> String {
        match (self.min, self.max) {
            (Some(min), Some(max)) => format!("{min}{unit} to {max}{unit}"),
            (Some(min), None) => format!(">= {min}{unit}"),
            (None, Some(max)) => format!("<= {max}{unit}"),
            (None, None) => "any".to_owned(),
        }
    }

    pub fn breach(&self, value: f64) -> Option<Breach> {
        let below = self.min.filter(|min| value < *min).map(|limit| ('<', limit));
        let above = self.max.filter(|max| value > *max).map(|limit| ('>', limit));
        below.or(above).map(|(relation, limit)| Breach { value, relation, limit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_are_inclusive() {
        let limits = Limits { min: Some(1.0), max: Some(2.0) };
        assert_eq!((limits.breach(1.0), limits.breach(2.0)), (None, None));
        assert_eq!(limits.breach(0.5), Some(Breach { value: 0.5, relation: '<', limit: 1.0 }));
        assert_eq!(limits.breach(2.5), Some(Breach { value: 2.5, relation: '>', limit: 2.0 }));
    }
}
