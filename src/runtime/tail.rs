//! Every change to the objects of one kind, for the command line.

use std::mem;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use kube::Api;
use kube::runtime::watcher::{self, Event};
use tokio::time::sleep;

use super::raw::Raw;
use super::watch::status_code;
use crate::base::time::backoff;
use crate::object::Object;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

pub enum Sighting {
    /// All that there are, at the start and after a gap.
    All(Vec<Object>),
    Changed(Object),
    /// Deleted, or no longer selected.
    Gone(Object),
    /// The watch is being tried again.
    Interrupted(String),
    /// Nothing follows this.
    Refused(String),
}

/// Ends at once for a kind that the cluster does not serve.
pub fn tail(api: Api<Raw>, selector: &str) -> BoxStream<'static, Sighting> {
    let events = watcher::watcher(api, watcher::Config::default().labels(selector)).boxed();
    let sightings = stream::unfold(Some((events, 0_u32)), |state| async move {
        let (mut events, mut failures) = state?;
        let mut listed = Vec::new();
        loop {
            let sighting = match events.next().await? {
                Ok(Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(Event::InitApply(raw)) => {
                    listed.push(Object::parse(&raw.json));
                    continue;
                }
                Ok(Event::InitDone) => Sighting::All(mem::take(&mut listed)),
                Ok(Event::Apply(raw)) => Sighting::Changed(Object::parse(&raw.json)),
                Ok(Event::Delete(raw)) => Sighting::Gone(Object::parse(&raw.json)),
                Err(error) => {
                    let code = status_code(&error);
                    match code {
                        Some(404) => return None,
                        Some(401 | 403) => {
                            return Some((Sighting::Refused(error.to_string()), None));
                        }
                        _ => sleep(backoff(FIRST_RETRY, LONGEST_RETRY, failures)).await,
                    }
                    failures = failures.saturating_add(1);
                    // A watch that has merely expired lists again.
                    if code == Some(410) || failures != 2 {
                        continue;
                    }
                    let sighting = Sighting::Interrupted(error.to_string());
                    return Some((sighting, Some((events, failures))));
                }
            };
            return Some((sighting, Some((events, 0))));
        }
    });
    sightings.boxed()
}
