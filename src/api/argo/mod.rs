//! `argoproj.io/v1alpha1`.

mod analysis;
mod analysis_status;
mod experiment;
mod providers;
mod reference;
mod rollout;
mod rollout_status;
mod strategy;

pub use analysis::*;
pub use analysis_status::*;
pub use experiment::*;
pub use providers::*;
pub use reference::*;
pub use rollout::*;
pub use rollout_status::*;
pub use strategy::*;

/// The field manager of every write for this API. Users' GitOps rules know Argo by this name.
pub const MANAGER: &str = "rollouts-controller";
/// The label that tells a ReplicaSet's pods from those of other revisions.
pub const HASH_LABEL: &str = "rollouts-pod-template-hash";
/// The label of an AnalysisRun's Jobs and their pods, which holds its UID.
pub const RUN_LABEL: &str = "analysisrun.argoproj.io/uid";
/// An object with this label belongs to the controller that was started with that id.
pub const INSTANCE_LABEL: &str = "argo-rollouts.argoproj.io/controller-instance-id";
/// On a Service or a DestinationRule: the name of the Rollout that points it at its revisions.
pub const MANAGED_BY: &str = "argo-rollouts.argoproj.io/managed-by-rollouts";
