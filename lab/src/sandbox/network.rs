//! Sets up `lo` over rtnetlink(7), so that the machine needs no `ip`.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use anyhow::{Context, Result};
use nix::{
    libc,
    sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket},
};

use crate::addresses::{NODE, POD_PREFIX};

/// `lo` is the first interface of every network namespace.
const LOOPBACK: u32 = 1;
/// The size of `struct nlmsghdr`.
const HEADER: usize = 16;

/// Brings `lo` up with the pod range on it. On `lo`, every address of a range is local.
pub fn set_up() -> Result<()> {
    let socket = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkRoute,
    )
    .context("opening a netlink socket")?;

    // struct ifinfomsg: family and type, index, flags, the flags to change.
    let up = libc::IFF_UP as u32;
    let link = [0, LOOPBACK, up, up].map(u32::to_ne_bytes).concat();
    request(&socket, libc::RTM_NEWLINK, 0, &link).context("bringing lo up")?;

    // struct ifaddrmsg: family, prefix length, flags, scope, index. Then one 8-byte attribute.
    let address = [
        &[libc::AF_INET as u8, POD_PREFIX, 0, libc::RT_SCOPE_UNIVERSE][..],
        &LOOPBACK.to_ne_bytes(),
        &8_u16.to_ne_bytes(),
        &libc::IFA_LOCAL.to_ne_bytes(),
        &NODE.octets(),
    ]
    .concat();
    request(&socket, libc::RTM_NEWADDR, libc::NLM_F_CREATE, &address)
        .context("adding the pod range to lo")
}

fn request(socket: &OwnedFd, kind: u16, flags: i32, payload: &[u8]) -> Result<()> {
    let length = u32::try_from(HEADER + payload.len())?;
    let flags = u16::try_from(libc::NLM_F_REQUEST | libc::NLM_F_ACK | flags)?;
    let sequence_and_port = [0; 8];
    let message = [
        &length.to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &sequence_and_port,
        payload,
    ]
    .concat();
    send(socket.as_raw_fd(), &message, MsgFlags::empty())?;

    // The acknowledgement is a header, then zero or a negated errno.
    let mut answer = [0; HEADER + 4];
    recv(socket.as_raw_fd(), &mut answer, MsgFlags::empty())?;
    match i32::from_ne_bytes(answer[HEADER..].try_into()?) {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(-errno).into()),
    }
}
