//! The autoscalers that `autoscalerRef` can name, and all that differs between them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::Labels;
use crate::object::kind::{HPA, SCALED_OBJECT};
use crate::object::{Child, Kind, Object, Order, Wanted};

/// On the target's autoscaler while its minimum is raised: `<declared>/<raised>`. It is written
/// together with the minimum, so that the user's own value can never be lost.
pub const RAISED_MINIMUM: &str = "penstock.dev/raised-minimum";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalerKind {
    Hpa,
    Keda,
}

impl ScalerKind {
    pub fn api(self) -> &'static Kind {
        match self {
            Self::Hpa => &HPA,
            Self::Keda => &SCALED_OBJECT,
        }
    }

    pub fn of(kind: &Kind) -> Option<Self> {
        [Self::Hpa, Self::Keda].into_iter().find(|known| known.api() == kind)
    }

    /// The fields of the minimum and the maximum.
    pub fn bound_fields(self) -> [&'static str; 2] {
        match self {
            Self::Hpa => ["minReplicas", "maxReplicas"],
            Self::Keda => ["minReplicaCount", "maxReplicaCount"],
        }
    }

    fn default_bounds(self) -> Bounds {
        Bounds { min: (self == Self::Hpa).into(), max: 100 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

/// `spec.autoscalerRef`.
#[derive(Clone, Debug)]
pub struct ScalerRef {
    pub kind: ScalerKind,
    pub name: String,
    pub primary_min: Option<u32>,
    pub primary_max: Option<u32>,
    pub primary_queries: Labels,
}

/// The target's autoscaler, and the primary's copy of it.
pub struct Scaler {
    pub spec: ScalerRef,
    pub source: Object,
    pub copy: Child,
}

impl ScalerRef {
    /// A reference to an autoscaler, with no overrides for the primary.
    pub fn plain(kind: ScalerKind, name: &str) -> Self {
        let (name, primary_queries) = (name.to_owned(), Labels::new());
        Self { kind, name, primary_min: None, primary_max: None, primary_queries }
    }
}

impl Scaler {
    /// Whether, with this minimum, it takes a workload's pods away while no trigger is active.
    pub fn idles_at(&self, min: u32) -> bool {
        self.spec.kind == ScalerKind::Keda
            && (min == 0 || !self.source.at("/spec/idleReplicaCount").is_null())
    }

    fn live_bounds(&self) -> Bounds {
        let [min, max] =
            self.spec.kind.bound_fields().map(|field| count(&self.source.at("/spec")[field]));
        let default = self.spec.kind.default_bounds();
        Bounds { min: min.unwrap_or(default.min), max: max.unwrap_or(default.max) }
    }

    /// The declared minimum, and what Penstock raised it to.
    pub fn raise(&self) -> Option<(u32, u32)> {
        let (declared, raised) = self.source.annotation(RAISED_MINIMUM)?.split_once('/')?;
        Some((declared.parse().ok()?, raised.parse().ok()?))
    }

    /// Whether someone has changed a minimum that Penstock raised. It is then theirs for the rest
    /// of the release, or a GitOps tool would be fought for ever.
    pub fn is_contested(&self) -> bool {
        self.raise().is_some_and(|(_, raised)| raised != self.live_bounds().min)
    }

    /// The bounds that the user gave the target.
    pub fn bounds(&self) -> Bounds {
        match self.raise() {
            Some((min, _)) if !self.is_contested() => Bounds { min, ..self.live_bounds() },
            _ => self.live_bounds(),
        }
    }

    /// The primary's bounds, from those that were promoted and the pods that a release holds ready.
    pub fn primary_bounds(&self, promoted: Option<Bounds>, held: u32) -> Bounds {
        let base = promoted.unwrap_or_else(|| self.bounds());
        let min = self.spec.primary_min.unwrap_or(base.min);
        let max = self.spec.primary_max.unwrap_or(base.max.max(min));
        Bounds { min: min.max(held).min(max), max }
    }
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// An HPA leaves a workload at zero alone. KEDA has to be told to.
pub const KEDA_PAUSE: &str = "autoscaling.keda.sh/paused-replicas";

impl Scaler {
    /// An autoscaler that the Canary no longer names, as its author wrote it.
    pub fn released(&self) -> Wanted {
        let unpaused = json!({"metadata": {"annotations": {KEDA_PAUSE: null}}});
        let source = Child::existing(self.spec.kind.api(), &self.source);
        source.with(Order::Grow, self.unraised()).also(&unpaused)
    }

    pub fn unraised(&self) -> Value {
        let [min, _] = self.spec.kind.bound_fields();
        match self.raise() {
            Some(_) => {
                json!({"metadata": {"annotations": {RAISED_MINIMUM: null}}, "spec": {min: self.bounds().min}})
            }
            None => json!({}),
        }
    }
}
