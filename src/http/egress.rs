//! Which addresses the operator may connect to for a URL that a tenant wrote.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

/// Loopback and link-local ranges, and the clouds' metadata services that lie outside them.
const DENIED: [&str; 6] = [
    "127.0.0.0/8",
    "::1/128",
    "169.254.0.0/16",
    "fe80::/10",
    "fd00:ec2::254/128",
    "100.100.100.200/32",
];

/// The narrowest range that holds an address decides. What is in none is allowed.
#[derive(Clone, Debug)]
pub struct Egress {
    /// Of ranges that are equally narrow, the last counts.
    rules: Vec<(IpNet, Ruling)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ruling {
    Allow,
    Deny,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "the address {0} is denied to the operator: use another, or have it added to --egress-allow"
)]
pub struct Denied(IpAddr);

impl Default for Egress {
    fn default() -> Self {
        Self::new(&[], &[])
    }
}

impl Egress {
    pub fn new(allow: &[IpNet], deny: &[IpNet]) -> Self {
        let builtin =
            DENIED.iter().filter_map(|range| range.parse().ok()).map(|range| (range, Ruling::Deny));
        let given = allow
            .iter()
            .map(|range| (*range, Ruling::Allow))
            .chain(deny.iter().map(|range| (*range, Ruling::Deny)));
        Self { rules: builtin.chain(given).collect() }
    }

    /// Whether a flag denies any range.
    pub fn has_own_denials(&self) -> bool {
        self.rules.iter().skip(DENIED.len()).any(|(_, ruling)| *ruling == Ruling::Deny)
    }

    pub fn check(&self, address: IpAddr) -> Result<(), Denied> {
        let reached = reached_by(address);
        let rules = self.rules.iter().filter(|(range, _)| range.contains(&reached));
        match rules.max_by_key(|(range, _)| range.prefix_len()) {
            Some((_, Ruling::Deny)) => Err(Denied(address)),
            _ => Ok(()),
        }
    }
}

/// Some addresses are another way to write a different one.
fn reached_by(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(any) if any.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(any) if any.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        // NAT64's well-known prefix.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        plain => plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(allow: &[&str], deny: &[&str], address: &str) -> bool {
        let ranges =
            |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect::<Vec<_>>();
        Egress::new(&ranges(allow), &ranges(deny)).check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn by_default_loopback_and_link_local_are_denied_however_they_are_written() {
        for address in [
            "127.0.0.1",
            "127.8.9.1",
            "::1",
            "::ffff:127.0.0.1",
            "0.0.0.0",
            "::",
            "169.254.169.254",
            "169.254.0.1",
            "::ffff:169.254.169.254",
            "64:ff9b::a9fe:a9fe",
            "fe80::1",
            "febf::1",
            "fd00:ec2::254",
            "100.100.100.200",
        ] {
            assert!(!allows(&[], &[], address), "{address}");
        }
        for address in
            ["10.1.2.3", "172.16.0.1", "192.168.0.1", "fd00::1", "169.255.0.1", "203.0.113.7"]
        {
            assert!(allows(&[], &[], address), "{address}");
        }
    }

    #[test]
    fn the_narrowest_range_decides() {
        let (allow, deny) = (["10.0.0.0/8", "169.254.20.10/32"], ["0.0.0.0/0", "10.96.0.1/32"]);
        for (address, allowed) in [
            ("10.1.1.1", true),
            ("10.96.0.1", false),
            ("203.0.113.7", false),
            ("169.254.20.10", true),
        ] {
            assert_eq!(allows(&allow, &deny, address), allowed, "{address}");
        }
        assert!(!allows(&["0.0.0.0/0"], &[], "169.254.169.254"));
    }

    #[test]
    fn on_a_tie_a_flag_beats_the_default_and_deny_beats_allow() {
        assert!(allows(&["169.254.0.0/16"], &[], "169.254.1.1"));
        assert!(!allows(&["10.0.0.0/8"], &["10.0.0.0/8"], "10.0.0.1"));
    }
}
