//! Passes connections on to a port, as a network that can fail.

use std::net::SocketAddr;

use anyhow::Context;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::must;

/// Dropping it cuts every connection.
pub struct Tunnel(#[expect(dead_code, reason = "it ends its task when dropped")] JoinSet<()>);

impl Tunnel {
    pub async fn open(from: SocketAddr, to: SocketAddr) -> Self {
        Self::of(must(TcpListener::bind(from).await.context("cannot listen for a tunnel")), to)
    }

    pub(crate) fn of(listener: TcpListener, to: SocketAddr) -> Self {
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                connections.spawn(async move {
                    let mut far = TcpStream::connect(to).await?;
                    near.set_nodelay(true)?;
                    copy_bidirectional(&mut near, &mut far).await
                });
                while connections.try_join_next().is_some() {}
            }
        });
        Self(task)
    }
}
