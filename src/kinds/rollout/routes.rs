//! Where the stored routing says that traffic goes, as the wanted value of each Service and route.

use serde_json::{Value, json};

use super::MANAGED_BY;
use super::observe::{Basis, Snapshot};
use super::progress::{Progress, Traffic};
use crate::api::argo::HASH_LABEL;
use crate::object::kind::ROLLOUT;
use crate::object::{Child, Order, Wanted};
use crate::routers::Shift;

/// The Services' selectors, then the routers' objects.
pub fn routes(snapshot: &Snapshot, progress: &Progress) -> Vec<Wanted> {
    let routing = &progress.state.traffic.routing;
    let selecting = |service: &Child, hash: &Option<String>| {
        let fields = json!({
            "metadata": {"annotations": {MANAGED_BY: snapshot.owner.name()}},
            "spec": {"selector": {HASH_LABEL: hash.as_ref()?}},
        });
        service.live.is_some().then(|| service.with(Order::Route, fields))
    };
    let services = snapshot.network.services(progress.swapped).into_iter();
    let sides = services.zip([&routing.stable, &routing.canary]);
    let mut wanted: Vec<Wanted> =
        sides.filter_map(|(service, hash)| selecting(&service?.child, hash)).collect();
    // When the others swap, lagging proxies must go on finding the new revision behind this canary Service.
    let is_on_trial =
        routing.canary.as_ref() == Some(&snapshot.current.hash) || routing.canary_has_traffic();
    let fixed = [&routing.stable, if is_on_trial { &routing.canary } else { &routing.stable }];
    let fixed = snapshot.network.fixed.iter().zip(fixed);
    wanted.extend(fixed.filter_map(|(service, hash)| selecting(&service.as_ref()?.child, hash)));
    // A new Service may have users already, and as its author wrote it, it selects every revision.
    if let Basis::Rerouted { services, .. } = &snapshot.basis {
        let stable = progress.stable.as_deref();
        let is_whole = snapshot.available(stable) >= snapshot.spec.replicas;
        let needed =
            services.iter().filter(|it| is_whole || !it.at("/spec/selector")[HASH_LABEL].is_null());
        wanted.extend(needed.filter_map(|service| selecting(service, &progress.stable)));
    }
    if let Some(editors) = snapshot.network.editors(progress.swapped) {
        let controller = snapshot.owner.as_controller(&ROLLOUT);
        let shift = shift(snapshot, progress, &controller);
        let is_last = snapshot.basis.is_leaving() && routing.is_plain() && !progress.swapped;
        wanted.extend(if is_last { editors.put_back(&shift) } else { editors.render(&shift) });
    }
    wanted.into_iter().map(Wanted::yielding).collect()
}

pub fn shift<'a>(snapshot: &Snapshot, progress: &'a Progress, controller: &'a Value) -> Shift<'a> {
    let Traffic { routing, registrations, .. } = &progress.state.traffic;
    let [stable, _] = snapshot.network.services(progress.swapped);
    Shift {
        stable_hash: routing.stable.as_deref(),
        canary_hash: routing.canary.as_deref(),
        weight: routing.weight,
        extras: &routing.extras,
        routes: &routing.routes,
        in_progress: routing.canary_has_traffic(),
        stable_is_registered: stable.is_none_or(|it| registrations.has(&it.child.key.name)),
        controller,
    }
}
