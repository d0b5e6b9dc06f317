use crate::analysis::resolve::Reference;
use crate::api::flagger::Alert;
use crate::base::Refusal;
use crate::object::Severity;

/// One entry of `analysis.alerts`.
#[derive(Clone, Debug)]
pub struct Subscription {
    pub provider: Reference,
    pub least: Severity,
}

impl Subscription {
    pub(super) fn parse(wire: &Alert, field: &str) -> Result<Self, Refusal> {
        let least = match wire.severity.as_deref() {
            None | Some("" | "info") => Severity::Info,
            Some("warn") => Severity::Warn,
            Some("error") => Severity::Error,
            Some(other) => {
                let (field, problem) = (format!("{field}.severity"), format!("is {other:?}"));
                return Err(Refusal::invalid(&field, problem, "use info, warn or error"));
            }
        };
        let provider = Reference::new(&wire.provider_ref, format!("{field}.providerRef"));
        Ok(Self { provider, least })
    }
}
