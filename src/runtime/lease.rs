//! Leader election on a Lease.
//!
//! Every write names the version that it follows, and expiry is measured on this process's own
//! monotonic clock, so neither a race nor a skewed clock makes two leaders. A standby watches the
//! Lease: it makes no request while it waits, and sees a hand-over at once.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{Shared, outage};
use crate::base::Time;
use crate::object::{Kind, Object};

const RELEASE_DEADLINE: Duration = Duration::from_secs(3);
/// A process that an API server outage has ended is started again well within this time.
const LONGEST_RESTART: Duration = Duration::from_secs(120);
const CURE: &str = "If that lasts, allow get, create and update on leases in the operator's \
    namespace, choose another with --leader-election-namespace, or run one replica with \
    --leader-elect=false";

/// By these two on its Lease, the command line finds a leader and its version.
pub const LEASE_LABEL: (&str, &str) = ("app.kubernetes.io/name", "penstock");
pub const VERSION_ANNOTATION: &str = "penstock.dev/version";

pub static LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease", "leases");

pub fn lease_selector() -> String {
    format!("{}={}", LEASE_LABEL.0, LEASE_LABEL.1)
}

/// As a client that has seen it only once can tell.
pub fn is_held(lease: &Object, now: Time) -> bool {
    /// Far longer than between renewals, so that the client's clock need not be exact.
    const SILENCE: Duration = Duration::from_secs(120);
    !lease.text("/spec/holderIdentity").is_empty()
        && Time::parse(lease.text("/spec/renewTime")).is_some_and(|at| now.since(at) < SILENCE)
}

pub struct Election {
    pub name: String,
    /// The Lease's namespace. None means that of the kubeconfig or the pod.
    pub namespace: Option<String>,
    /// Unique to this process.
    pub identity: String,
    /// How long a standby waits for a renewal.
    pub duration: Duration,
    /// How long a leader goes on writing without a renewal. It is less than `duration`.
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("cannot renew the Lease {0} in time, so another replica may lead by now")]
    Expired(String),
    #[error("the Lease {0} has been taken by {1}")]
    Taken(String, String),
}

pub struct Candidate {
    election: Election,
    api: Api<Lease>,
    /// The Lease as last written, while this process leads.
    held: Option<Lease>,
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

impl Candidate {
    pub fn new(election: Election, client: Client) -> Self {
        let api = match &election.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::default_namespaced(client),
        };
        Self { election, api, held: None }
    }

    /// Returns, once this process leads, until when it may write.
    pub async fn campaign(&mut self, shared: &Shared) -> Instant {
        let config =
            watcher::Config::default().fields(&format!("metadata.name={}", self.election.name));
        let mut events = pin!(watcher::watcher(self.api.clone(), config).default_backoff());
        let (mut seen, mut chance): (Option<Lease>, Option<Instant>) = (None, None);
        let mut is_listed = false;
        loop {
            let current = tokio::select! {
                Some(event) = events.next() => match event {
                    Ok(Event::Init) => {
                        is_listed = false;
                        continue;
                    }
                    Ok(Event::InitApply(lease) | Event::Apply(lease)) => {
                        is_listed = true;
                        Ok(Some(lease))
                    }
                    Ok(Event::InitDone) if is_listed => continue,
                    Ok(Event::InitDone | Event::Delete(_)) => Ok(None),
                    Err(error) => {
                        if outage::is_sign_of_one(&error) {
                            shared.outages.note(Duration::ZERO, self.election.retry_period);
                        }
                        // Upstream's roles allow no watch.
                        self.look().await
                    }
                },
                () = sleep_until(chance.unwrap_or_else(Instant::now)), if chance.is_some() => {
                    let until = Instant::now() + self.election.renew_deadline;
                    let outcome = timeout_at(until, self.claim(seen.as_ref())).await;
                    chance = Some(Instant::now() + self.election.retry_period);
                    match outcome {
                        Ok(Ok(())) => return until,
                        // Its namespace does not exist.
                        Ok(Err(kube::Error::Api(status))) if status.code == 404 && seen.is_none() => Err(status.message),
                        // The watch may have gone silent.
                        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => self.look().await,
                        Ok(Err(error)) => Err(error.to_string()),
                        Err(elapsed) => Err(elapsed.to_string()),
                    }
                }
            };
            match current {
                Ok(Some(lease)) => {
                    shared.readiness.stand_by(Ok(format!("standing by for {}", holder(&lease))));
                    if let (None, Some(silence)) = (&seen, self.unexplained_silence(&lease)) {
                        shared.outages.note(silence, Duration::ZERO);
                    }
                    if seen.as_ref() != Some(&lease) {
                        chance = Some(Instant::now() + self.time_left(&lease));
                        seen = Some(lease);
                    }
                }
                // The holder of a Lease that was deleted still has its time.
                Ok(None) => (seen, chance) = (None, chance.or(Some(Instant::now()))),
                Err(error) => {
                    let message = format!(
                        "cannot take part in the election on the Lease {}: {error}. {CURE}",
                        self.election.name
                    );
                    tracing::warn!("{message}");
                    shared.readiness.stand_by(Err(message));
                }
            }
        }
    }

    /// A leader that stopped renewing just before this process began may have lost the API server.
    fn unexplained_silence(&self, lease: &Lease) -> Option<Duration> {
        let renewed = lease.spec.as_ref()?.renew_time.as_ref()?.0.as_millisecond();
        let silence = super::now().since(Time::from_unix_millis(renewed));
        let is_telling = (self.election.renew_deadline..LONGEST_RESTART).contains(&silence);
        (is_telling && !holder(lease).is_empty()).then_some(silence)
    }

    async fn look(&self) -> Result<Option<Lease>, String> {
        let reply = timeout(self.election.renew_deadline, self.api.get_opt(&self.election.name));
        reply.await.map_err(|elapsed| elapsed.to_string())?.map_err(|error| error.to_string())
    }

    /// Renews for as long as it can, moving the writer's deadline on each time.
    pub async fn hold(&mut self, mut until: Instant, shared: &Shared) -> Lost {
        let name = self.election.name.clone();
        loop {
            let renewal = async {
                sleep(self.election.retry_period).await;
                (Instant::now(), self.renew().await)
            };
            match timeout_at(until, renewal).await {
                // After a freeze of this process, a renewal may be over before its timer is seen.
                Ok((started, _)) if started >= until => return Lost::Expired(name),
                Ok((started, Ok(None))) => {
                    until = started + self.election.renew_deadline;
                    shared.writer.stop_at(until);
                }
                Ok((_, Ok(Some(other)))) => return Lost::Taken(name, other),
                Ok((_, Err(error))) => tracing::warn!(lease = name, %error, "cannot renew"),
                Err(_) => return Lost::Expired(name),
            }
        }
    }

    /// Lets a standby take over without waiting.
    pub async fn release(self) {
        let release = async {
            // The last renewal may have been cut short after it was sent.
            let mut lease = self.api.get(&self.election.name).await?;
            if holder(&lease) == self.election.identity {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.api.replace(&self.election.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if self.held.is_some() && !matches!(timeout(RELEASE_DEADLINE, release).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.election.name, "cannot release, so it will have to expire");
        }
    }

    /// Names the holder if that is now another.
    async fn renew(&mut self) -> Result<Option<String>, kube::Error> {
        match self.claim(self.held.clone().as_ref()).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
            result => return result.map(|()| None),
        }
        match self.api.get_opt(&self.election.name).await? {
            Some(lease) if ![&self.election.identity, ""].contains(&holder(&lease)) => {
                Ok(Some(holder(&lease).to_owned()))
            }
            current => self.claim(current.as_ref()).await.map(|()| None),
        }
    }

    async fn claim(&mut self, seen: Option<&Lease>) -> Result<(), kube::Error> {
        let Election { name, identity, duration, .. } = &self.election;
        let before = seen.and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let (now, is_ours) =
            (MicroTime(jiff::Timestamp::now()), before.holder_identity.as_ref() == Some(identity));
        let spec = LeaseSpec {
            holder_identity: Some(identity.clone()),
            lease_duration_seconds: Some(duration.as_secs_f64().ceil() as i32),
            acquire_time: before.acquire_time.filter(|_| is_ours).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(
                before
                    .lease_transitions
                    .map_or(0, |count| count.saturating_add(i32::from(!is_ours))),
            ),
            ..LeaseSpec::default()
        };
        let fresh = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        let mut lease = Lease {
            metadata: seen.map_or(fresh, |lease| lease.metadata.clone()),
            spec: Some(spec),
        };
        lease.labels_mut().insert(LEASE_LABEL.0.into(), LEASE_LABEL.1.into());
        lease.annotations_mut().insert(VERSION_ANNOTATION.into(), env!("CARGO_PKG_VERSION").into());
        self.held = Some(match seen {
            Some(_) => self.api.replace(name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        });
        Ok(())
    }

    fn time_left(&self, lease: &Lease) -> Duration {
        let promised =
            lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
        let is_free = [&self.election.identity, ""].contains(&holder(lease));
        if is_free {
            Duration::ZERO
        } else {
            promised.map_or(self.election.duration, Duration::from_secs)
        }
    }
}
