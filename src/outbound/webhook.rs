use super::clients::Redirects;
use super::http::{Http, Limits};
use crate::engine::WebhookCall;

pub async fn call(http: &Http, call: &WebhookCall) -> Result<(), String> {
    let limits = Limits {
        timeout: call.timeout,
        retries: call.retries,
        body_bytes: 4096,
        redirects: Redirects::SameRequest,
    };
    let url = call.endpoint.url();
    let reply = http
        .exchange(
            &call.endpoint,
            limits,
            |client| client.post(url.clone()).json(&call.payload),
            |reply| reply.retry(),
        )
        .await?;
    if reply.is_success() { Ok(()) } else { Err(reply.summary()) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::outbound::test_server::{Canned, TestServer};

    async fn post(server: &TestServer, retries: u32, timeout: Duration) -> Result<(), String> {
        let endpoint = server.endpoint("/hook?token=hunter2");
        call(
            &Http::new().unwrap(),
            &WebhookCall { endpoint, payload: json!({"name": "a"}), timeout, retries },
        )
        .await
    }

    const PATIENT: Duration = Duration::from_secs(30);

    #[tokio::test]
    async fn any_2xx_passes() {
        for (status, expected) in
            [(200, Ok(())), (204, Ok(())), (299, Ok(())), (304, Err("HTTP 304".to_owned()))]
        {
            let server = TestServer::replying([Canned::new(status, "")]).await;
            assert_eq!(post(&server, 0, PATIENT).await, expected);
            assert_eq!(server.requests()[0].json(), json!({"name": "a"}));
        }
    }

    #[tokio::test]
    async fn only_the_hooks_own_answer_counts() {
        for (status, to, passes) in [
            (302, "/sign-in", false),
            (307, "/sign-in", false),
            (307, "/hook?sign-in", false),
            (302, "/hook/?token=hunter2", false),
            (308, "/hook/?token=hunter2", true),
        ] {
            let redirect = Canned::new(status, "").header("location", to);
            let server = TestServer::replying([redirect, Canned::new(200, "")]).await;
            let refusal = format!(
                "HTTP {status}, a redirect that is not followed: name the final URL, past any sign-in"
            );
            assert_eq!(post(&server, 0, PATIENT).await, if passes { Ok(()) } else { Err(refusal) });
            assert_eq!(server.requests().len(), 1 + usize::from(passes));
        }
    }

    #[tokio::test]
    async fn only_transient_failures_are_retried() {
        for (status, attempts) in [(429, 2), (500, 2), (503, 2), (501, 1), (403, 1)] {
            let server =
                TestServer::replying([Canned::new(status, "no\nway").header("retry-after", "0")])
                    .await;
            assert_eq!(post(&server, 1, PATIENT).await, Err(format!("HTTP {status}: no way")));
            assert_eq!(server.requests().len(), attempts, "{status}");
        }
    }

    #[tokio::test]
    async fn a_retry_can_succeed() {
        let server = TestServer::replying([
            Canned::new(503, "").header("retry-after", "0"),
            Canned::new(200, ""),
        ])
        .await;
        assert_eq!(post(&server, 5, PATIENT).await, Ok(()));
        assert_eq!(server.requests().len(), 2);
    }

    #[tokio::test]
    async fn a_server_cannot_have_itself_called_ever_sooner() {
        let server = TestServer::replying([Canned::new(503, "").header("retry-after", "0")]).await;
        let calls = tokio::time::timeout(Duration::from_secs(1), post(&server, u32::MAX, PATIENT));
        assert!(calls.await.is_err() && server.requests().len() <= 3);
    }

    #[tokio::test]
    async fn a_silent_server_times_out() {
        let server = TestServer::replying([]).await;
        assert_eq!(
            post(&server, 0, Duration::from_millis(50)).await,
            Err("no reply within 50ms".to_owned())
        );
    }

    #[tokio::test]
    async fn a_long_reply_is_cut_short() {
        let server = TestServer::replying([Canned::new(400, &"x".repeat(1 << 22))]).await;
        assert_eq!(post(&server, 0, PATIENT).await, Err(format!("HTTP 400: {}…", "x".repeat(200))));
    }

    #[tokio::test]
    async fn a_reply_that_echoes_the_url_does_not_show_it() {
        let server = TestServer::replying([Canned::new(404, "no /hook?token=hunter2")]).await;
        let shown = "HTTP 404: no [hidden]?token=[hidden]";
        assert_eq!(post(&server, 0, PATIENT).await, Err(shown.to_owned()));
    }

    #[tokio::test]
    async fn a_self_signed_server_is_refused_at_once_unless_tls_is_disabled() {
        let server = TestServer::self_signed([Canned::new(200, "")]).await;
        let refusal = post(&server, 3, PATIENT).await.unwrap_err();
        assert!(refusal.contains("certificate"), "{refusal}");
        assert_eq!((server.connections(), server.requests().len()), (1, 0));

        let endpoint = server.endpoint("/").verifying_tls(false);
        let trusting = WebhookCall { endpoint, payload: json!({}), timeout: PATIENT, retries: 0 };
        assert_eq!(call(&Http::new().unwrap(), &trusting).await, Ok(()));
    }

    #[tokio::test]
    async fn an_error_does_not_show_the_url() {
        let redirect = Canned::new(307, "").header("location", "/hook?token=hunter2");
        let server = TestServer::replying([redirect]).await;
        assert_eq!(post(&server, 0, PATIENT).await, Err("too many redirects".to_owned()));
    }
}
