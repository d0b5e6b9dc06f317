//! Says in a ReleasePolicy's status whether it has a mistake. The releases read its spec themselves.

use serde_json::{Value, json};

use crate::base::{Refusal, Time};
use crate::engine::{Machine, Pass};
use crate::object::kind::RELEASE_POLICY;
use crate::object::{Cluster, Kind, Object, Wanted};
use crate::release::rules::Policy;
use crate::release::standing::{self, Standing};

pub struct Policies;

impl Machine for Policies {
    type Observed = Object;
    type Next = Option<Refusal>;

    const KIND: &'static Kind = &RELEASE_POLICY;
    const MANAGER: &'static str = "penstock";

    fn observe(&self, owner: &Object, _: &dyn Cluster) -> Option<Object> {
        Some(owner.clone())
    }

    fn advance(&self, owner: &Object, _: &mut Pass<'_>) -> Option<Refusal> {
        Policy::parse(owner).err()
    }

    fn status(&self, owner: &Object, refusal: &Option<Refusal>, now: Time) -> Value {
        let standing = match refusal {
            Some(refusal) => Standing::Stalled(refusal.reason().to_string(), refusal.to_string()),
            None => Standing::Ready("Accepted".to_owned()),
        };
        let status = json!({"observedGeneration": owner.generation()});
        standing::report(status, Some(standing), owner, None, now)
    }

    fn render(&self, _: &Object, _: &Option<Refusal>) -> Vec<Wanted> {
        Vec::new()
    }
}
