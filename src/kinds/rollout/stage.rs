//! A Rollout's position. `docs/design/states.md` draws it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::Time;
use crate::release::Situation;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
pub enum Stage {
    /// No revision is stable yet, so the first needs no steps and no approval.
    #[default]
    Deploying,
    /// The current revision is the stable one.
    Promoted,
    /// At this index of a canary's steps, or past the last.
    Stepping {
        step: usize,
    },
    /// Blue-green, before the approval. A promote can have ended the analysis.
    Previewing {
        skips_analysis: bool,
    },
    /// Approved, and waiting to have all its pods.
    Switching,
    /// The new revision is behind the active Service, and post-promotion analysis has the last
    /// word.
    Verifying,
    Aborted {
        at: Time,
        cause: Option<String>,
    },
}

impl Stage {
    /// Where an update begins.
    pub fn first(is_canary: bool) -> Self {
        if is_canary {
            Self::Stepping { step: 0 }
        } else {
            Self::Previewing { skips_analysis: false }
        }
    }

    /// From upstream's fields, for a status that has no stage of ours. `state` is what formats 1
    /// and 2 stored in its place, or else null.
    pub fn found(status: &Value, state: &Value, is_canary: bool) -> Self {
        let (current, blue_green) = (&status["currentPodHash"], &status["blueGreen"]);
        let step = state["step"].as_u64().or(status["currentStepIndex"].as_u64());
        match status["stableRS"].as_str() {
            None => Self::Deploying,
            Some(stable) if current == stable => Self::Promoted,
            _ if let Some(at) = status["abortedAt"].as_str().and_then(Time::parse) => {
                Self::Aborted { at, cause: state["abortCause"].as_str().map(str::to_owned) }
            }
            _ if is_canary => {
                Self::Stepping { step: step.and_then(|it| it.try_into().ok()).unwrap_or(0) }
            }
            _ if blue_green["activeSelector"] == *current => Self::Verifying,
            _ if state["approved"] == true || blue_green["scaleUpPreviewCheckPoint"] == true => {
                Self::Switching
            }
            _ => Self::Previewing { skips_analysis: state["unanalysed"] == true },
        }
    }

    /// Whether this can still be the position of a Rollout whose status reads as `found`. Upstream
    /// may have aborted or retried it meanwhile, or its strategy may have changed.
    pub fn agrees_with(&self, found: &Self) -> bool {
        let is_blue_green =
            |it: &Self| matches!(it, Self::Previewing { .. } | Self::Switching | Self::Verifying);
        std::mem::discriminant(self) == std::mem::discriminant(found)
            || is_blue_green(self) && is_blue_green(found)
    }

    /// Whether there is a stable revision, and the current one is another.
    pub fn is_update(&self) -> bool {
        !matches!(self, Self::Deploying | Self::Promoted)
    }

    pub fn is_approved(&self) -> bool {
        matches!(self, Self::Switching | Self::Verifying)
    }

    /// The value of `currentStepIndex`, for a strategy with this many steps.
    pub fn step(&self, steps: usize) -> usize {
        match self {
            Self::Stepping { step } => *step,
            Self::Aborted { .. } => 0,
            _ => steps,
        }
    }

    pub fn situation(&self) -> Situation {
        match self {
            Self::Deploying | Self::Promoted => Situation::AtRest,
            Self::Aborted { .. } => Situation::Failed,
            _ => Situation::OnTrial,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_flags_of_earlier_formats_become_a_stage() {
        let found = |mut status: Value, state: Value, is_canary| {
            (status["stableRS"], status["currentPodHash"]) = (json!("old"), json!("new"));
            Stage::found(&status, &state, is_canary)
        };
        // A client has moved the index on, which the next pass has yet to take in.
        let stepping = found(json!({"currentStepIndex": 3}), json!({"step": 2}), true);
        assert_eq!(stepping, Stage::Stepping { step: 2 });
        let aborted = json!({"abortedAt": "1970-01-01T00:00:01Z"});
        assert_eq!(
            found(aborted, json!({"abortCause": "slow"}), true),
            Stage::Aborted { at: Time::from_unix_millis(1000), cause: Some("slow".to_owned()) }
        );
        for (active, state, stage) in [
            ("old", json!({}), Stage::first(false)),
            ("old", json!({"unanalysed": true}), Stage::Previewing { skips_analysis: true }),
            ("old", json!({"approved": true}), Stage::Switching),
            ("new", json!({"approved": true}), Stage::Verifying),
        ] {
            assert_eq!(
                found(json!({"blueGreen": {"activeSelector": active}}), state, false),
                stage
            );
        }
    }
}
