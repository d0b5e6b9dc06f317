//! One HTTP client for each way of connecting, kept because making one reads the CA certificates.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, StatusCode};
use url::Url;

use super::guard::Guard;
use crate::model::Endpoint;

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
struct Manner {
    redirects: Redirects,
    verify_tls: bool,
    proxy: Option<Url>,
    /// A redirect would carry the headers, API keys among them, to whoever it names.
    stays_at_origin: bool,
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
            proxy: None,
            stays_at_origin: false,
        };
        Ok(Self { made: Mutex::new([(usual.clone(), usual.client(&guard)?)].into()), guard })
    }

    pub fn get(&self, endpoint: &Endpoint, redirects: Redirects) -> Result<Client, reqwest::Error> {
        let manner = Manner {
            redirects,
            verify_tls: endpoint.verify_tls,
            proxy: endpoint.proxy().map(|proxy| proxy.url().clone()),
            stays_at_origin: !endpoint.headers().is_empty(),
        };
        let mut clients = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&manner) {
            return Ok(client.clone());
        }
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        let client = manner.client(&self.guard)?;
        clients.insert(manner, client.clone());
        Ok(client)
    }
}

impl Manner {
    fn client(&self, guard: &Guard) -> Result<Client, reqwest::Error> {
        let (Self { redirects: followed, stays_at_origin, .. }, on_redirect) =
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
                return attempt
                    .error("redirected to another server, which may not see the headers");
            }
            if let Err(denied) = on_redirect.check(attempt.url()) {
                return attempt.error(denied);
            }
            Policy::limited(MOST_REDIRECTS).redirect(attempt)
        });
        let mut builder = Client::builder()
            .user_agent(concat!("penstock/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(!self.verify_tls)
            .dns_resolver(guard.clone())
            .redirect(redirects)
            // It would pass on the token in the URL.
            .referer(false);
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone())?);
        }
        builder.build()
    }
}
