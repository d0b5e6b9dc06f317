//! What a histogram's buckets prove about its 99th percentile.
//!
//! `histogram_quantile` draws a straight line through one bucket. With buckets that end at 300ms
//! and 1200ms, it reads requests of 310ms as 1191ms.

use super::{Breach, Limits};
use crate::http::Sample;

pub const RANK: f64 = 0.99;
/// The value of `le` under which a query gives the histogram's sum.
pub const SUM: &str = "sum";

/// The percentile is above `least`, and not above `most`. Both are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub least: f64,
    pub most: f64,
    /// Where the bucket that holds it begins.
    start: f64,
}

/// The value of `le`, for a sample that has only that label.
pub fn edge(sample: &Sample) -> Option<&str> {
    sample.series.strip_prefix("{le=\"")?.strip_suffix("\"}")
}

impl Bounds {
    /// From the rates of the buckets and of the sum. `scale` turns their unit into milliseconds.
    pub fn of(samples: &[Sample], scale: f64) -> Option<Self> {
        let bucket = |it: &Sample| Some((edge(it)?.parse::<f64>().ok()? * scale, it.value));
        let mut buckets: Vec<(f64, f64)> = samples.iter().filter_map(bucket).collect();
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rank = RANK * buckets.last().map(|(_, all)| *all).filter(|all| *all > 0.0)?;
        // Exactly 99 in 100 within a bucket must count as that, whatever floating point makes of it.
        let place = buckets.iter().position(|(_, count)| *count >= rank * (1.0 - 1e-9))?;
        let (most, _) = *buckets.get(place)?;
        let (start, below) =
            *place.checked_sub(1).and_then(|at| buckets.get(at)).unwrap_or(&(0.0, 0.0));

        // If all other requests took as long as their buckets allow, these took the rest of the sum.
        let (mut others, mut counted) = (0.0, 0.0);
        for (index, (end, count)) in buckets.iter().enumerate() {
            let within = count - if index == place { rank } else { counted };
            others += if within > 0.0 { within * end } else { 0.0 };
            counted = *count;
        }
        let sum =
            samples.iter().find(|it| edge(it) == Some(SUM)).map_or(0.0, |it| it.value * scale);
        let least = ((sum - others) / (rank - below)).max(start).min(most);
        Some(Self { least, most, start })
    }

    /// An error says why the buckets cannot tell.
    pub fn breach(self, limits: Limits) -> Result<Option<Breach>, String> {
        let Self { least, most, start } = self;
        let above = limits.max.filter(|max| least >= *max && most > *max);
        let above = above.map(|limit| Breach {
            value: least.floor().max(limit.floor() + 1.0),
            relation: '>',
            limit,
        });
        let below = limits.min.filter(|min| most < *min);
        let below = below.map(|limit| Breach { value: most, relation: '<', limit });
        let open = limits.max.filter(|max| most > *max).or(limits.min.filter(|min| least < *min));
        match (above.or(below), open) {
            (None, Some(limit)) => Err(format!(
                "the histogram's buckets cannot tell whether the 99th percentile meets {limit}ms, only \
                 that it is {}: give the histogram a bucket that ends at {limit}ms, or set the limit \
                 where one ends",
                Self { least: start, ..self }
            )),
            (breach, _) => Ok(breach),
        }
    }
}

impl std::fmt::Display for Bounds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.least.floor(), self.most) {
            (least, f64::INFINITY) => write!(f, "over {least}ms"),
            (least, most) => write!(f, "{least}ms to {most}ms"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of requests that took these times, in Traefik's default buckets.
    fn bounds(millis: &[(usize, f64)]) -> Bounds {
        let all = || millis.iter().flat_map(|(count, took)| vec![took / 1000.0; *count]);
        let sample =
            |le: &str, value| Sample { series: format!("{{le=\"{le}\"}}"), value, bucket: None };
        let bucket =
            |le: &str| sample(le, all().filter(|it| *it <= le.parse().unwrap()).count() as f64);
        let buckets = ["+Inf", "0.1", "0.3", "1.2", "5"].map(bucket);
        Bounds::of(&[&buckets[..], &[sample(SUM, all().sum())]].concat(), 1000.0).unwrap()
    }

    fn against(max: f64, millis: &[(usize, f64)]) -> Result<Option<f64>, String> {
        let breach = bounds(millis).breach(Limits { min: None, max: Some(max) });
        breach.map(|breach| breach.map(|it| it.value))
    }

    #[test]
    fn a_limit_inside_the_bucket_is_neither_met_nor_breached() {
        let why = against(500.0, &[(100, 310.0)]).unwrap_err();
        assert!(
            why.contains("only that it is 300ms to 1200ms: give the histogram a bucket"),
            "{why}"
        );
        assert!(against(50.0, &[(100, 1.0)]).is_err());
        assert!(against(6000.0, &[(100, 9000.0)]).is_err());
    }

    #[test]
    fn edges_and_the_sum_decide_where_they_can() {
        assert_eq!(against(500.0, &[(99, 250.0), (1, 4000.0)]), Ok(None));
        assert_eq!(against(300.0, &[(98, 10.0), (2, 310.0)]), Ok(Some(301.0)));
        assert_eq!(against(500.0, &[(100, 600.0)]), Ok(Some(593.0)));
        assert_eq!(against(500.0, &[(100, 9000.0)]), Ok(Some(5000.0)));
    }

    #[test]
    fn the_true_percentile_is_always_within_the_bounds() {
        let times: [f64; 8] = [5.0, 99.0, 101.0, 310.0, 700.0, 1199.0, 4000.0, 9000.0];
        for (fast, slow) in times.iter().flat_map(|a| times.map(|b| (*a, a.max(b)))) {
            for slows in [0, 1, 2, 3, 50, 200] {
                let Bounds { least, most, .. } = bounds(&[(200 - slows, fast), (slows, slow)]);
                let truth = if slows > 2 { slow } else { fast };
                assert!(least <= truth + 1e-6 && truth <= most, "{slows} of {slow} and {fast}");
            }
        }
    }
}
