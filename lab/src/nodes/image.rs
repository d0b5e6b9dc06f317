//! What an image's tag makes a container do.

use std::time::Duration;

/// The faults named by the words of a tag, as in `app:v2-slow300-fail20`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Behaviour {
    pub start: Start,
    /// The percentage of requests answered with 500.
    pub failing: u64,
    /// How many requests it answers before it fails them all.
    pub lasts: Option<u64>,
    pub latency: Duration,
    /// How long it runs each time before it is killed for memory.
    pub killed_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    ReadyAfter(Duration),
    Crash,
    CannotPullAfter(Duration),
}

impl Default for Start {
    fn default() -> Self {
        Self::ReadyAfter(Duration::ZERO)
    }
}

/// Gives a tag's words to images and programs of manifests that cannot be edited.
const FAULTS: &str = "PENSTOCK_LAB_FAULTS";

impl Behaviour {
    pub fn of_container(image: &str, program: Option<&str>) -> Self {
        let faults = std::env::var(FAULTS).unwrap_or_default();
        Self::listed(&faults, image, program).unwrap_or_else(|| Self::of(image))
    }

    fn listed(faults: &str, image: &str, program: Option<&str>) -> Option<Self> {
        let mut entries = faults.split(',').filter_map(|entry| entry.trim().rsplit_once('='));
        let (_, words) = entries.find(|&(name, _)| name == image || Some(name) == program)?;
        Some(Self::of_words(words))
    }

    fn of(image: &str) -> Self {
        let without_digest = image.split('@').next().unwrap_or_default();
        let name = without_digest.rsplit('/').next().unwrap_or_default();
        Self::of_words(name.split_once(':').map_or("", |(_, tag)| tag))
    }

    fn of_words(tag: &str) -> Self {
        let mut behaviour = Self::default();
        for word in tag.split('-') {
            let fault = word.trim_end_matches(|it: char| it.is_ascii_digit());
            let amount = |default| word[fault.len()..].parse::<u32>().map_or(default, u64::from);
            match fault {
                "fail" => behaviour.failing = amount(100).min(100),
                "wear" => behaviour.lasts = Some(amount(500)),
                "slow" => behaviour.latency = Duration::from_millis(amount(600)),
                "slowstart" => behaviour.start = Start::ReadyAfter(Duration::from_secs(amount(5))),
                "crash" => behaviour.start = Start::Crash,
                "oom" => behaviour.killed_after = Some(Duration::from_secs(amount(4).max(1))),
                "missing" => {
                    behaviour.start = Start::CannotPullAfter(Duration::from_secs(amount(0)))
                }
                _ => {}
            }
        }
        behaviour
    }

    /// Spreads the failures evenly, so that any window shows the same rate.
    pub fn fails(&self, request: u64) -> bool {
        self.lasts.is_some_and(|lasts| request >= lasts)
            || (request + 1) * self.failing / 100 > request * self.failing / 100
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_of_the_tag_count() {
        for image in ["crash", "crash:v1", "fail:5000/app", "app:failsafe", "app@sha256:fail"] {
            assert_eq!(Behaviour::of(image), Behaviour::default(), "{image}");
        }
    }

    #[test]
    fn a_listed_image_or_program_takes_the_listed_words() {
        let start = |image, program| {
            Behaviour::listed("app:9=missing, /typo=crash", image, program).map(|it| it.start)
        };
        assert_eq!(start("app:9", None), Some(Start::CannotPullAfter(Duration::ZERO)));
        assert_eq!(start("app:1", Some("/typo")), Some(Start::Crash));
        assert_eq!(start("app:1", Some("/serve")), None);
    }

    #[test]
    fn words_combine_and_take_amounts() {
        let behaviour = Behaviour::of("host:5000/app:v2-slow300-fail20-slowstart7");
        assert_eq!(behaviour.latency, Duration::from_millis(300));
        assert_eq!(behaviour.start, Start::ReadyAfter(Duration::from_secs(7)));
        assert_eq!((3..13).filter(|&request| behaviour.fails(request)).count(), 2);
    }
}
