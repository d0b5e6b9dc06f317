//! The arithmetic of a canary that has no router, and meets a weight by its number of pods.

use crate::kinds::rollout::replica_set::ReplicaSet;

/// The counts of new and stable pods whose ratio is nearest to `weight` percent.
///
/// A surge allows one pod more. Neither side of a real split is left empty while there are two
/// pods, and a tie goes to the canary. Upstream's rounding is kept, so that a take-over moves no pod.
pub fn nearest_split(replicas: u32, weight: u32, surge: bool) -> (u32, u32) {
    if replicas == 0 || weight == 0 || weight >= 100 {
        return if weight == 0 { (0, replicas) } else { (replicas, 0) };
    }
    let (replicas, weight) = (u64::from(replicas), u64::from(weight));
    let totals = replicas..=replicas + u64::from(surge);
    let splits = totals
        .flat_map(|total| [((total * weight).div_ceil(100), total), (total * weight / 100, total)]);
    let only_one = replicas == 1 && !surge;
    let usable = splits.filter(|(new, total)| only_one || (1..*total).contains(new));
    let error = |(new, total): &(u64, u64)| u128::from((new * 100).abs_diff(weight * total));
    let best =
        usable.min_by(|a, b| (error(a) * u128::from(b.1)).cmp(&(error(b) * u128::from(a.1))));
    let (new, total) = best.unwrap_or((1, replicas));
    (new.try_into().unwrap_or(u32::MAX), (total - new).try_into().unwrap_or(u32::MAX))
}

/// The next size of each, on the way to its goal. The first are shrunk first, and the last,
/// which is the stable one, is grown first.
pub fn bounded(
    sets: &[(&ReplicaSet, u32)],
    replicas: u32,
    surge: u32,
    unavailable: u32,
) -> Vec<u32> {
    let sum = |count: fn(&ReplicaSet) -> u32| {
        sets.iter().fold(0_u32, |sum, (set, _)| sum.saturating_add(count(set)))
    };
    let (most, mut needed) = (replicas.saturating_add(surge), replicas.saturating_sub(unavailable));
    let mut spare = sum(ReplicaSet::available).saturating_sub(needed);
    let mut sizes = Vec::new();
    for (index, (set, goal)) in sets.iter().enumerate() {
        // A ReplicaSet removes pods that are not ready first, and those cost no availability.
        let removable = set.available().saturating_sub(*goal).min(spare);
        spare -= removable;
        let serving = set.available() - removable;
        // But stable pods may recover, so they make way only for pods that are available.
        let awaited = if index + 1 == sets.len() { needed } else { 0 };
        needed = needed.saturating_sub(serving);
        sizes.push(set.size().min(serving.max(*goal).max(awaited)));
    }
    // Fewer replicas can leave more pods than the surge allows.
    let mut excess = sizes.iter().copied().fold(0, u32::saturating_add).saturating_sub(most);
    for ((set, _), size) in sets.iter().zip(&mut sizes) {
        let removed = size.saturating_sub(set.available()).min(excess);
        (excess, *size) = (excess - removed, *size - removed);
    }
    let mut room = most.saturating_sub(sum(ReplicaSet::footprint));
    for ((_, goal), size) in sets.iter().zip(&mut sizes).rev() {
        let added = goal.saturating_sub(*size).min(room);
        (room, *size) = (room - added, *size + added);
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_is_the_nearest_that_leaves_neither_side_empty() {
        for (replicas, weight, surge, expected) in [
            (10, 20, true, (2, 8)),
            (10, 15, false, (2, 8)),
            (10, 14, false, (1, 9)),
            (10, 1, true, (1, 10)),
            (10, 99, false, (9, 1)),
            (3, 25, true, (1, 3)),
            (1, 10, true, (1, 1)),
            (1, 49, false, (0, 1)),
            (1, 50, false, (1, 0)),
            (0, 50, true, (0, 0)),
            (4, 100, true, (4, 0)),
        ] {
            assert_eq!(
                nearest_split(replicas, weight, surge),
                expected,
                "{replicas} pods at {weight}%"
            );
        }
    }
}
