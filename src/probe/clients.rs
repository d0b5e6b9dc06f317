//! One HTTP client for each way of connecting, kept because making one reads the CA certificates.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use reqwest::redirect::Policy;
use reqwest::{Client, Proxy};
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

#[derive(Clone, PartialEq, Eq, Hash)]
struct Manner {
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
        let usual = Manner { verify_tls: true, proxy: None, stays_at_origin: false };
        Ok(Self { made: Mutex::new([(usual.clone(), usual.client(&guard)?)].into()), guard })
    }

    pub fn get(&self, endpoint: &Endpoint) -> Result<Client, reqwest::Error> {
        let manner = Manner {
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
        let (stays_at_origin, on_redirect) = (self.stays_at_origin, guard.clone());
        let redirects = Policy::custom(move |attempt| {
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
