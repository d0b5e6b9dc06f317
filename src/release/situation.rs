//! Which commands apply to a release. The machines refuse by this, and `explain` suggests by it.

use crate::engine::command::{CommandError, Verb};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Situation {
    #[default]
    AtRest,
    /// The new revision has steps, gates or checks ahead of it.
    OnTrial,
    /// It has passed those, and is replacing the revision before.
    Promoting {
        can_abort: bool,
        can_pause: bool,
    },
    /// It has failed, and the revision before is on its way back.
    RollingBack,
    Failed,
}

impl Situation {
    /// A kind may still refuse for reasons of its own, such as pods that are not ready.
    pub fn admits(self, verb: Verb) -> Result<(), CommandError> {
        match (self, verb) {
            // Only the history knows whether there is a revision to go back to.
            (Self::Failed, Verb::Retry) | (_, Verb::Undo) => Ok(()),
            (_, Verb::Retry) => Err(CommandError::NotFailed),
            (Self::Failed | Self::RollingBack, _) => Err(CommandError::Failed),
            (Self::AtRest, _) => Err(CommandError::NoRelease),
            (Self::OnTrial, _)
            | (Self::Promoting { can_abort: true, .. }, Verb::Abort)
            | (Self::Promoting { can_pause: true, .. }, Verb::Pause | Verb::Resume) => Ok(()),
            (Self::Promoting { .. }, _) => Err(CommandError::Promoted),
        }
    }
}
