use std::fmt;

use serde::{Deserialize, Serialize};

/// A whole percentage, from 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Weight(u8);

impl Weight {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(100);

    /// What is left for the other side.
    pub fn rest(self) -> Self {
        Self(100 - self.0)
    }

    pub fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0).min(100))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn percent(self) -> u32 {
        self.0.into()
    }

    /// This share of `count`, rounded up.
    pub fn of_ceil(self, count: u32) -> u32 {
        count - self.rest().of_floor(count)
    }

    /// This share of `count`, rounded down.
    pub fn of_floor(self, count: u32) -> u32 {
        count / 100 * self.percent() + count % 100 * self.percent() / 100
    }
}

impl TryFrom<u32> for Weight {
    type Error = &'static str;

    fn try_from(percent: u32) -> Result<Self, Self::Error> {
        u8::try_from(percent).ok().filter(|n| *n <= 100).map(Self).ok_or("a weight is at most 100")
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_round_as_named_and_never_overflow() {
        assert_eq!((Weight(25).of_floor(10), Weight(25).of_ceil(10)), (2, 3));
        assert_eq!((Weight(50).of_floor(10), Weight(50).of_ceil(10)), (5, 5));
        assert_eq!(Weight::ALL.of_floor(u32::MAX), u32::MAX);
        assert_eq!(Weight::ALL.plus(Weight::ALL), Weight::ALL);
        assert!(Weight::try_from(101).is_err());
    }
}
