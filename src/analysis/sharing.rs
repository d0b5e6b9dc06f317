//! Whether a namespace may use the credentials of an object in another.

use crate::base::Refusal;
use crate::object::{Key, Object};

/// On a MetricTemplate or an AlertProvider: the namespaces that may use it, or `*`.
const SHARED_WITH: &str = "penstock.dev/shared-with";

/// `home` is the operator's namespace, whose objects are there for all.
pub fn check(
    key: &Key,
    object: &Object,
    user: &str,
    home: &str,
    field: &str,
) -> Result<(), Refusal> {
    let listed = object.annotation(SHARED_WITH).unwrap_or_default().split(',').map(str::trim);
    if [user, home].contains(&key.namespace.as_str())
        || listed.into_iter().any(|it| it == "*" || it == user)
    {
        return Ok(());
    }
    let problem = format!("names {key}, which holds credentials and is not shared with {user}");
    let cure = format!(
        "have its owner add {user} to its annotation {SHARED_WITH}, a list of namespaces or *"
    );
    Err(Refusal::forbidden(field, problem, &cure))
}
