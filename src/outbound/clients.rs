//! One HTTP client for each way of connecting, kept because making one reads the CA certificates.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::HeaderValue;
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, StatusCode};
use url::Url;

use super::guard::Guard;
use crate::http::Endpoint;

/// Proxies come from manifests, so there is no end to them.
const MOST_CLIENTS: usize = 32;
const MOST_REDIRECTS: usize = 10;

pub struct Clients {
    made: Mutex<HashMap<Manner, Client>>,
    guard: Guard,
}

/// Which redirects are followed. Any other is the reply.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Redirects {
    /// For an API whose reply no sign-in page can pass for.
    Any,
    /// To HTTPS, or by a slash at the end.
    SamePage,
    /// The same, and only with the method and the body kept.
    SameRequest,
}

impl Redirects {
    fn allow(self, status: StatusCode, from: &Url, to: &Url) -> bool {
        let is_same_page = from.host() == to.host()
            && (from.port() == to.port() || from.scheme() == "http" && to.scheme() == "https")
            && from.path().trim_end_matches('/') == to.path().trim_end_matches('/')
            && from.query() == to.query();
        match self {
            Self::Any => true,
            Self::SamePage => is_same_page,
            Self::SameRequest => is_same_page && matches!(status.as_u16(), 307 | 308),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Manner {
    redirects: Redirects,
    verify_tls: bool,
    way: Way,
    is_trusted: bool,
    /// A redirect would carry the headers, API keys among them, to whoever it names. And through a
    /// proxy, to a name that the guard has not looked up.
    stays_at_origin: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Way {
    Direct,
    /// One that a manifest or a flag names.
    Proxy(Url),
    /// That of `HTTPS_PROXY` or its like, with its credentials.
    OwnProxy(String, Option<HeaderValue>),
}

impl Clients {
    /// Makes the usual client at once, so that a machine that cannot fails at the start.
    pub fn new(guard: Guard) -> Result<Self, reqwest::Error> {
        // Fails only if a provider is already installed, which serves as well.
        #[allow(deprecated, reason = "kube brings ring, and two providers make rustls panic")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let usual = Manner {
            redirects: Redirects::Any,
            verify_tls: true,
            way: Way::Direct,
            is_trusted: true,
            stays_at_origin: false,
        };
        Ok(Self { made: Mutex::new([(usual.clone(), usual.client(&guard)?)].into()), guard })
    }

    pub fn manner(&self, endpoint: &Endpoint, redirects: Redirects) -> Manner {
        let (way, is_trusted) = (self.guard.way(endpoint), endpoint.is_trusted());
        let stays_at_origin = !endpoint.headers().is_empty() || way != Way::Direct && !is_trusted;
        Manner { redirects, verify_tls: endpoint.verify_tls, way, is_trusted, stays_at_origin }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Manner, Client>> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn known(&self, manner: &Manner) -> Option<Client> {
        self.lock().get(manner).cloned()
    }

    /// It takes tens of milliseconds.
    pub fn make(&self, manner: Manner) -> Result<Client, reqwest::Error> {
        let client = self.known(&manner).map_or_else(|| manner.client(&self.guard), Ok)?;
        let mut clients = self.lock();
        if clients.len() >= MOST_CLIENTS {
            clients.retain(|it, _| it.is_trusted || !matches!(it.way, Way::Proxy(_)));
        }
        clients.insert(manner, client.clone());
        Ok(client)
    }
}

impl Manner {
    fn client(&self, guard: &Guard) -> Result<Client, reqwest::Error> {
        let (Self { redirects: followed, stays_at_origin, is_trusted, .. }, on_redirect) =
            (self.clone(), guard.clone());
        let redirects = Policy::custom(move |attempt| {
            if !attempt
                .previous()
                .iter()
                .all(|from| followed.allow(attempt.status(), from, attempt.url()))
            {
                return attempt.stop();
            }
            let leaves = attempt.previous().iter().any(|it| it.origin() != attempt.url().origin());
            if stays_at_origin && leaves {
                return attempt.error(
                    "redirected to another server, which is not followed with headers or a proxy",
                );
            }
            if !is_trusted && let Err(denied) = on_redirect.check(attempt.url()) {
                return attempt.error(denied);
            }
            Policy::limited(MOST_REDIRECTS).redirect(attempt)
        });
        let mut builder = Client::builder()
            .user_agent(concat!("penstock/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(!self.verify_tls)
            .redirect(redirects)
            // It would pass on the token in the URL.
            .referer(false);
        // Through a proxy, the only name that is looked up here is the proxy's.
        if !is_trusted && !matches!(self.way, Way::OwnProxy(..)) {
            builder = builder.dns_resolver(guard.clone());
        }
        builder = match &self.way {
            Way::Proxy(url) => builder.proxy(Proxy::all(url.clone())?),
            // Each of its redirects may need the proxy or not, which reqwest knows.
            _ if is_trusted => builder,
            Way::Direct => builder.no_proxy(),
            Way::OwnProxy(url, None) => builder.proxy(Proxy::all(url)?),
            Way::OwnProxy(url, Some(key)) => {
                builder.proxy(Proxy::all(url)?.custom_http_auth(key.clone()))
            }
        };
        builder.build()
    }
}
