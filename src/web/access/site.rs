//! Where the dashboard is served, and the checks that keep other sites out of it.

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};
use url::Url;

use super::{is_secret, random_token};

pub enum Site {
    /// On loopback, under a path that only its owner knows. A cookie would go to every port.
    Secret { base: String },
    /// At a URL, if it has one, and through a port-forward.
    Public { url: Option<Url> },
}

impl Site {
    pub fn secret() -> Option<Self> {
        Some(Self::Secret { base: format!("/{}", random_token()?) })
    }

    pub fn at(url: Option<Url>) -> Self {
        Self::Public { url }
    }

    /// What every path begins with. It ends with no slash.
    pub fn base(&self) -> &str {
        match self {
            Self::Secret { base } => base,
            Self::Public { url } => url.as_ref().map_or("", |url| url.path().trim_end_matches('/')),
        }
    }

    pub fn address(&self, port: u16) -> String {
        match self {
            Self::Public { url: Some(url) } => url.to_string(),
            _ => format!("http://127.0.0.1:{port}{}/", self.base()),
        }
    }

    /// The error says why a request is refused.
    pub fn admit(
        &self,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
    ) -> Result<(), &'static str> {
        let own_origin = self.origin_for(headers).ok_or(match self {
            Self::Secret { .. } => "This dashboard answers only as localhost.",
            Self::Public { .. } => {
                "This dashboard does not answer to that Host. Set dashboard.url in the chart, or --url, and have the proxy pass the Host on."
            }
        })?;
        if let Self::Secret { base } = self
            && !path.get(..base.len()).is_some_and(|given| is_secret(given.as_bytes(), base))
        {
            return Err("Open the address that `penstock dashboard` printed, with its token.");
        }
        match headers.get(ORIGIN) {
            Some(origin) if *origin == *own_origin => Ok(()),
            None if method.is_safe() => Ok(()),
            _ => Err("That request did not come from the dashboard's own pages."),
        }
    }

    /// None for a Host that is not ours, as after a rebinding of someone's DNS name.
    pub fn origin_for(&self, headers: &HeaderMap) -> Option<String> {
        let host: Authority = headers.get(HOST)?.to_str().ok()?.parse().ok()?;
        match (self, host.host().to_lowercase().as_str()) {
            (Self::Public { url: Some(url) }, name) if url.host_str() == Some(name) => {
                Some(url.origin().ascii_serialization())
            }
            (_, "localhost" | "127.0.0.1" | "[::1]") => Some(format!("http://{host}")),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(site: &Site, method: Method, path: &str, host: &str, origin: Option<&str>) -> bool {
        let headers = [(HOST, Some(host)), (ORIGIN, origin)].into_iter();
        let headers = headers.filter_map(|(name, it)| Some((name, it?.parse().unwrap()))).collect();
        site.admit(&method, path, &headers).is_ok()
    }

    #[test]
    fn a_change_comes_only_from_its_own_origin_and_any_request_only_to_its_own_host() {
        let site = Site::at("https://go.example.com/penstock/".parse().ok());
        assert_eq!(site.base(), "/penstock");
        for (method, host, origin, is_admitted) in [
            (Method::GET, "go.example.com", None, true),
            (Method::GET, "localhost:8080", None, true),
            (Method::GET, "other.example.com", None, false),
            (Method::GET, "localhost.example.com", None, false),
            (Method::GET, "go.example.com", Some("https://other.example.com"), false),
            (Method::POST, "GO.example.com:443", Some("https://go.example.com"), true),
            (Method::POST, "[::1]:80", Some("http://[::1]:80"), true),
            (Method::POST, "localhost:8080", Some("http://localhost:3000"), false),
            (Method::POST, "go.example.com", Some("http://go.example.com"), false),
            (Method::POST, "go.example.com", Some("null"), false),
            (Method::POST, "go.example.com", None, false),
        ] {
            assert_eq!(admits(&site, method, "/", host, origin), is_admitted, "{host} {origin:?}");
        }
    }

    #[test]
    fn on_loopback_every_path_needs_the_token() {
        let site = Site::secret().unwrap();
        let own = format!("{}/", site.base());
        assert!(admits(&site, Method::GET, &own, "127.0.0.1:1", None));
        for path in ["/", "/assets/app.js", &own[..40], Site::secret().unwrap().base()] {
            assert!(!admits(&site, Method::GET, path, "127.0.0.1:1", None), "{path}");
        }
    }
}
