//! Holds every connection to the [`Egress`] policy.
//!
//! A name is judged on the very addresses that are then connected to, so it cannot be re-bound in
//! between. An address in a URL never reaches a resolver, and is judged before the request.

use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::model::egress::{Denied, Egress};

#[derive(Clone)]
pub struct Guard(Arc<Egress>);

impl Guard {
    pub fn new(egress: Egress) -> Self {
        Self(Arc::new(egress))
    }

    pub fn check(&self, url: &Url) -> Result<(), Denied> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.0.check(address.into()),
            Some(Host::Ipv6(address)) => self.0.check(address.into()),
            Some(Host::Domain(_)) | None => Ok(()),
        }
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let egress = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            let (allowed, denied): (Vec<_>, Vec<_>) =
                found.partition(|it| egress.check(it.ip()).is_ok());
            if let (true, Some(first)) = (allowed.is_empty(), denied.first()) {
                egress.check(first.ip())?;
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::{Answer, Endpoint, Probe, WebhookCall};
    use crate::probe::Prober;
    use crate::probe::clients::Redirects;
    use crate::probe::http::{Http, Limits};
    use crate::probe::test_server::{Canned, TestServer};

    async fn call(endpoint: Endpoint, deny: &[&str]) -> Result<(), String> {
        let deny: Vec<_> = deny.iter().map(|range| range.parse().unwrap()).collect();
        let call = WebhookCall {
            endpoint,
            payload: 0.into(),
            timeout: Duration::from_secs(30),
            retries: u32::MAX,
        };
        match Prober::new(Egress::new(&[], &deny)).unwrap().perform(&Probe::Webhook(call)).await {
            Answer::Delivery(result) => result,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn an_address_in_a_url_is_judged_however_it_is_spelt() {
        let guard = Guard::new(Egress::default());
        for host in [
            "169.254.169.254",
            "2852039166",
            "0xa9.0xfe.0xa9.0xfe",
            "[::ffff:a9fe:a9fe]",
            "ok@169.254.169.254",
        ] {
            assert!(
                guard.check(&Url::parse(&format!("http://{host}/")).unwrap()).is_err(),
                "{host}"
            );
        }
    }

    #[tokio::test]
    async fn a_denied_server_is_not_reached_by_address_by_name_or_as_a_proxy() {
        let server = TestServer::replying([Canned::new(200, "")]).await;
        let by_address = server.endpoint("/");
        let by_name =
            Endpoint::parse(&by_address.to_string().replace("127.0.0.1", "localhost")).unwrap();
        let through = |proxy: &Endpoint| {
            Endpoint::parse("http://hook.test").unwrap().through(Some(proxy.clone()))
        };
        for endpoint in [through(&by_address), through(&by_name), by_address, by_name.clone()] {
            let refusal = call(endpoint, &["127.0.0.0/8", "::1/128"]).await.unwrap_err();
            assert!(refusal.ends_with("--egress-allow"), "{refusal}");
        }
        assert_eq!(server.connections(), 0);
        assert_eq!(call(by_name, &["::1/128"]).await, Ok(()));
    }

    #[tokio::test]
    async fn nor_by_a_redirect() {
        let server =
            TestServer::replying([Canned::new(307, "").header("location", "http://127.0.0.2:1/")])
                .await;
        let http = Http::guarded(Egress::new(&[], &["127.0.0.2/32".parse().unwrap()])).unwrap();
        let (timeout, endpoint) = (Duration::from_secs(30), server.endpoint("/"));
        let limits =
            Limits { timeout, retries: u32::MAX, body_bytes: 1, redirects: Redirects::Any };
        let get = |client: &reqwest::Client| client.get(endpoint.url().clone());
        let refusal = http.exchange(&endpoint, limits, get, |it| it.retry()).await.err().unwrap();
        assert!(refusal.starts_with("the address 127.0.0.2 is denied"), "{refusal}");
    }
}
