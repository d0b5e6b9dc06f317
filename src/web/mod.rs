//! The dashboard. It shows overviews and sends commands, and decides nothing.
//!
//! One set of watches feeds every viewer. The API server is asked what each may see, and a change
//! is made with that viewer's own credentials.

mod access;
mod actions;
mod assets;
mod board;
mod detail;
mod live;
mod pages;
mod place;
mod screen;
mod server;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use url::Url;

pub use self::access::Proxy;
use self::access::{SignIn, Site, Viewer};
use self::board::Board;
use crate::kinds::Release;
use crate::runtime::{self, Account, Connection, Failure, Health, Mirror, Right};

pub struct Options {
    pub connection: Connection,
    pub namespace: Option<String>,
    pub releases: Vec<&'static Release>,
    pub operator_namespace: Option<String>,
    pub cluster_name: Option<String>,
    /// 0 asks for any that is free.
    pub port: u16,
    pub audience: Audience,
}

pub enum Audience {
    /// The kubeconfig's user, on loopback.
    Owner,
    /// Whoever signs in.
    Team { url: Option<Url>, proxy: Option<Proxy> },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
    #[error(transparent)]
    Cluster(#[from] Failure),
    #[error("the system gives no random numbers")]
    Random,
}

struct App {
    site: Site,
    sign_in: SignIn,
    cluster_name: Option<String>,
    /// If set, the only one that is watched.
    namespace: Option<String>,
    mirror: Mirror,
    health: Health,
    board: Arc<Board>,
    /// A permit for each page that is kept up to date.
    streams: Arc<Semaphore>,
}

/// Serves until SIGTERM or SIGINT. `announce` gets the address once it can be opened.
pub fn run(options: Options, announce: impl FnOnce(&str)) -> Result<(), Error> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(runtime::Error::StartRuntime)?;
    let result = runtime.block_on(serve(options, announce));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, announce: impl FnOnce(&str)) -> Result<(), Error> {
    let Options { connection, mut namespace, releases, port, .. } = options;
    let client = connection.clone().client().await.map_err(runtime::Error::from)?;
    let cannot_listen = |error: io::Error| runtime::Error::Listen(port, error);
    let (listener, site, sign_in) = match options.audience {
        Audience::Owner => {
            let owner = Viewer::owner(Account::own(&client)).await?;
            if namespace.is_none() {
                namespace = own_namespace(&client, &releases).await?;
            }
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
            (listener, Site::secret().ok_or(Error::Random)?, SignIn::Owner(owner.into()))
        }
        Audience::Team { url, proxy } => {
            let anonymous = connection.client_with(|config| config.auth_info = Default::default());
            let anonymous = anonymous.await.map_err(runtime::Error::from)?;
            (runtime::listen(port).await, Site::at(url), SignIn::team(&client, anonymous, proxy))
        }
    };
    let listener = listener.map_err(cannot_listen)?;
    let (mirror, stopped) = (Mirror::start(&client, namespace.clone())?, runtime::stop_signal()?);
    announce(&site.address(listener.local_addr().map_err(cannot_listen)?.port()));
    let app = App {
        site,
        sign_in,
        cluster_name: options.cluster_name,
        namespace,
        health: Health::start(&client, options.operator_namespace.as_deref()),
        board: Board::start(&mirror, releases),
        mirror,
        streams: Semaphore::new(live::MOST_STREAMS).into(),
    };
    tokio::select! {
        () = server::serve(listener, app.into()) => Ok(()),
        () = stopped => Ok(()),
    }
}

/// That of the context, for a user who may list no kind of release in all namespaces.
async fn own_namespace(client: &Client, releases: &[&Release]) -> Result<Option<String>, Failure> {
    for release in releases {
        if Account::own(client).may(&Right::List(release.kind, None)).await? {
            return Ok(None);
        }
    }
    Ok(Some(client.default_namespace().to_owned()))
}
