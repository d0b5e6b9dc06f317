//! The state machine of a `ReleaseGroup`.
//!
//! A *round* is the releases of its members that overlap, or follow within the settle time. The
//! group moves no member itself. It says in its status how far each may go, which their gates read,
//! and takes them back by the commands that a person would give.

mod advance;
mod member;
mod observe;
mod overview;
mod spec;
mod state;
mod status;

use serde_json::Value;

use self::advance::Next;
pub use self::member::MemberKind;
use self::observe::Observed;
pub use self::observe::{review, selected};
pub use self::overview::overview;
use self::state::Stage;
use crate::base::Time;
use crate::engine::{Machine, Pass};
use crate::object::kind::RELEASE_GROUP;
use crate::object::{Cluster, Kind, Object, Wanted};

pub struct Groups {
    pub kinds: Vec<MemberKind>,
}

impl Machine for Groups {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &RELEASE_GROUP;
    const MANAGER: &'static str = "penstock";
    const TAKES_COMMANDS: bool = true;
    const REVISION: &'static [&'static str] = &["/round"];

    fn concerns(&self, group: &Object) -> bool {
        !group.is_being_deleted()
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(owner, cluster, &self.kinds)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, now: Time) -> Value {
        status::status(observed, next, now)
    }

    fn render(&self, _: &Observed, next: &Next) -> Vec<Wanted> {
        next.commands.clone()
    }

    fn is_urgent(&self, next: &Next) -> bool {
        matches!(next.state.round.stage, Stage::RollingBack { .. })
    }
}
