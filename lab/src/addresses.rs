//! Where things listen. Every lab has a network of its own, so these never collide.

use std::net::{Ipv4Addr, SocketAddrV4};

/// The one address in the pod range that no pod gets. Every simulated node reports it.
pub const NODE: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 1);
/// The prefix length of the pod range around [`NODE`].
pub const POD_PREFIX: u8 = 16;

pub const ETCD: SocketAddrV4 = local(2379);
pub const ETCD_PEER: SocketAddrV4 = local(2380);
pub const API_SERVER: SocketAddrV4 = local(6443);
/// Traefik's `web` entry point, for IngressRoutes and HTTPRoutes alike.
pub const TRAEFIK: SocketAddrV4 = local(80);
/// Traefik's own metrics and API.
pub const TRAEFIK_ADMIN: SocketAddrV4 = local(8080);
/// For a test that starts one.
pub const ENVOY: SocketAddrV4 = local(8000);
/// That of the demo.
pub const DASHBOARD: SocketAddrV4 = local(8100);
pub const PROMETHEUS: SocketAddrV4 = local(9090);
/// The request histograms of all simulated pods.
pub const POD_METRICS: SocketAddrV4 = local(9100);

const fn local(port: u16) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)
}
