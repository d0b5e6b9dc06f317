use serde::{Deserialize, Serialize};

use crate::base::{Time, Weight, text};

/// Where requests should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Split {
    /// The canary gets this share of all requests, whatever their headers and cookies.
    Everyone(Weight),
    /// The canary gets this share, above 0, of the requests that meet [`Route::matches`], and
    /// [`Route::affinity`] keeps each client on its side. The route has at least one of the two.
    ///
    /// [`Route::matches`]: super::Route::matches
    /// [`Route::affinity`]: super::Route::affinity
    Audience(Weight, Session),
    /// The stable side answers everything, and the canary gets copies.
    Mirrored,
}

impl Split {
    /// The canary gets nothing at all.
    pub const IDLE: Self = Self::Everyone(Weight::NONE);

    /// The same audience at another weight.
    pub fn at(self, weight: Weight) -> Self {
        match self {
            Self::Audience(_, session) if weight > Weight::NONE => Self::Audience(weight, session),
            _ => Self::Everyone(weight),
        }
    }

    /// The canary's share of the requests that it may answer.
    pub fn weight(self) -> Weight {
        match self {
            Self::Everyone(weight) | Self::Audience(weight, _) => weight,
            Self::Mirrored => Weight::NONE,
        }
    }
}

/// Tells one release's affinity cookies from those of earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session(pub Time);

impl Session {
    /// A cookie's `name=value`.
    pub(super) fn cookie(self, name: &str) -> String {
        format!("{name}={}", text::digest(&format!("{name} {}", self.0.unix_millis())))
    }
}
