use futures::FutureExt;
use serde_json::{Value, json};

use super::*;
use crate::api::argo::MANAGED_BY;
use crate::base::Time;
use crate::engine::meter::Exporter;
use crate::engine::{Driver, Plan};
use crate::object::kind::{CANARY, CONFIG_MAP, NODE, ROLLOUT, SECRET, SERVICE};

fn raw(name: &str, version: u64, mut body: Value) -> Raw {
    let metadata = json!({"name": name, "namespace": "n", "resourceVersion": version.to_string()});
    crate::base::fields::overlay(&mut body, json!({"metadata": metadata}));
    serde_json::from_str(&body.to_string()).unwrap()
}

fn canary(name: &str, version: u64, target: &str) -> Raw {
    raw(name, version, json!({"spec": {"targetRef": {"name": target}}}))
}

fn rollout(name: &str, version: u64, shard: &str) -> Raw {
    raw(name, version, json!({"metadata": {"labels": {"shard": shard}}}))
}

fn service_of(rollout: &str) -> Raw {
    raw(rollout, 1, json!({"metadata": {"annotations": {MANAGED_BY: rollout}}}))
}

fn key(kind: &'static Kind, name: &str) -> Key {
    Key::new(kind, "n", name)
}

fn list(cache: &Cache, kind: &'static Kind, objects: impl IntoIterator<Item = Raw>) {
    cache.want(&mut cache.lock(), kind);
    let items = objects.into_iter().map(Event::InitApply);
    let events = [Event::Init].into_iter().chain(items).chain([Event::InitDone]);
    events.for_each(|event| cache.watched(kind, event));
}

fn loaded(extent: Extent) -> Cache {
    let cache = Cache::new(extent).0;
    list(&cache, &CANARY, [canary("a", 1, "x")]);
    cache
}

/// Serves the Rollouts of one shard, or the Services that name a Rollout.
struct ShardA(&'static Kind);

impl Served for ShardA {
    fn kind(&self) -> &'static Kind {
        self.0
    }

    fn gate(&self) -> &'static Kind {
        &ROLLOUT
    }

    fn manager(&self) -> &'static str {
        "test"
    }

    fn revision<'a>(&self, _: &'a Value) -> Option<&'a str> {
        None
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        None
    }

    fn concerns(&self, object: &Object) -> bool {
        self.release_of(object).is_some() || object.text("/metadata/labels/shard") == "a"
    }

    fn release_of(&self, object: &Object) -> Option<Key> {
        Some(key(&ROLLOUT, object.at("/metadata/annotations")[MANAGED_BY].as_str()?))
    }

    fn rests_with(&self, service: &Object, rollout: &Object) -> bool {
        rollout.text("/spec/service") == service.name()
    }

    fn plan(&self, _: &Driver, _: &Object, _: &dyn Cluster, _: Time) -> Plan {
        Plan::default()
    }
}

fn shard_a() -> Cache {
    let cache = Cache::new(Extent::Share).0;
    [&ROLLOUT, &SERVICE].into_iter().for_each(|kind| cache.serve(Arc::new(ShardA(kind))));
    cache
}

fn version(cache: &Cache, name: &str) -> Option<String> {
    cache.peek(&key(&CANARY, name)).map(|it| it.resource_version().to_owned())
}

fn sizes(cache: &Cache, kind: &Kind) -> (usize, usize) {
    cache.lock().stores[kind].sizes()
}

/// The names to fetch, and "list" for a list.
fn errands(cache: &Cache, kind: &'static Kind) -> Vec<String> {
    let next = || match cache.next_errand(kind).now_or_never()? {
        Errand::Fetch(key) => Some(key.name),
        Errand::List => {
            cache.list_again(kind);
            Some("list".to_owned())
        }
    };
    std::iter::from_fn(next).collect()
}

impl Subscription {
    fn was_woken(&self) -> bool {
        self.changed.notified().now_or_never().is_some()
    }

    fn finds(&mut self, cache: &Cache, key: &Key) -> Result<bool, Unreadable> {
        cache.read(self, |cluster| Ok(cluster.get(key)?.is_some()))
    }

    fn counts(&mut self, cache: &Cache, target: &str) -> Result<usize, Unreadable> {
        cache.read(self, |cluster| Ok(cluster.related(&CANARY, "n", target)?.len()))
    }
}

#[test]
fn a_lagging_watch_does_not_undo_our_write() {
    let (cache, mut reader) = (loaded(Extent::All), Subscription::default());
    cache.written(&CANARY, canary("a", 5, "x"));
    reader.finds(&cache, &key(&CANARY, "a")).unwrap();
    cache.watched(&CANARY, Event::Apply(canary("a", 4, "x")));
    assert_eq!((version(&cache, "a").as_deref(), reader.was_woken()), (Some("5"), false));
}

#[test]
fn a_late_reply_does_not_revive_a_deleted_object() {
    let cache = loaded(Extent::All);
    cache.watched(&CANARY, Event::Delete(canary("a", 6, "x")));
    cache.written(&CANARY, canary("a", 5, "x"));
    assert_eq!(version(&cache, "a"), None);
}

#[test]
fn a_new_list_drops_what_it_lacks_but_not_what_was_written_meanwhile() {
    for extent in [Extent::All, Extent::Share] {
        let (cache, mut reader) = (loaded(extent), Subscription::default());
        _ = reader.finds(&cache, &key(&CANARY, "a"));
        cache.watched(&CANARY, Event::Init);
        cache.written(&CANARY, canary("b", 9, "y"));
        cache.watched(&CANARY, Event::InitApply(canary("b", 8, "y")));
        cache.watched(&CANARY, Event::InitDone);
        assert!(reader.was_woken());
        assert_eq!(reader.finds(&cache, &key(&CANARY, "a")), Ok(false));
        assert_eq!(version(&cache, "b").as_deref(), Some("9"));
    }
}

#[test]
fn the_index_follows_an_object_and_tells_both_sides() {
    let (cache, [mut x, mut y]) = (loaded(Extent::All), [(); 2].map(|()| Subscription::default()));
    assert_eq!((x.counts(&cache, "x"), y.counts(&cache, "y")), (Ok(1), Ok(0)));
    cache.watched(&CANARY, Event::Apply(canary("a", 2, "y")));
    assert!(x.was_woken() && y.was_woken());
    assert_eq!((x.counts(&cache, "x"), y.counts(&cache, "y")), (Ok(0), Ok(1)));
}

#[test]
fn a_heartbeat_changes_nothing_and_a_taint_does() {
    let (cache, mut reader) = (Cache::new(Extent::All).0, Subscription::default());
    let node = |version: u64, taints: Value| {
        let beat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": version});
        let metadata = json!({"name": "a", "resourceVersion": version.to_string(), "annotations": {"seen": version.to_string()}});
        let node = json!({"metadata": metadata, "spec": {"taints": taints}, "status": {"conditions": [beat]}});
        serde_json::from_str(&node.to_string()).unwrap()
    };
    list(&cache, &NODE, [node(1, json!([]))]);
    assert_eq!(cache.read(&mut reader, |cluster| cluster.nodes()).unwrap().len(), 1);
    cache.watched(&NODE, Event::Apply(node(2, json!([]))));
    assert!(!reader.was_woken());
    cache.watched(&NODE, Event::Apply(node(3, json!([{"key": "k", "effect": "NoSchedule"}]))));
    assert!(reader.was_woken());
}

#[test]
fn an_on_demand_kind_holds_only_what_is_read() {
    let (cache, mut reader) = (Cache::new(Extent::All).0, Subscription::default());
    assert_eq!(reader.finds(&cache, &key(&SECRET, "a")), Err(Unreadable::Loading));
    list(&cache, &SECRET, [canary("b", 1, "")]);
    cache.watched(&SECRET, Event::Apply(canary("c", 2, "")));
    assert_eq!(errands(&cache, &SECRET), ["a"]);
    assert_eq!(reader.finds(&cache, &key(&SECRET, "a")), Err(Unreadable::Loading));
    cache.fetched(&key(&SECRET, "a"), Some(canary("a", 1, "")));
    assert_eq!(
        (reader.finds(&cache, &key(&SECRET, "a")), sizes(&cache, &SECRET)),
        (Ok(true), (1, 0))
    );
    (3..5).for_each(|version| cache.watched(&SECRET, Event::Apply(canary("a", version, ""))));
    assert_eq!(errands(&cache, &SECRET), ["a"]);
    cache.read(&mut reader, |_| ());
    assert_eq!(sizes(&cache, &SECRET), (0, 0));
}

#[test]
fn our_write_shows_even_if_the_hint_of_it_came_first() {
    let (cache, mut reader) = (Cache::new(Extent::All).0, Subscription::default());
    let map = key(&CONFIG_MAP, "a");
    list(&cache, &CONFIG_MAP, []);
    reader.finds(&cache, &map).unwrap_err();
    assert_eq!(errands(&cache, &CONFIG_MAP), ["a"]);
    cache.fetched(&map, None);
    cache.watched(&CONFIG_MAP, Event::Apply(canary("a", 1, "")));
    cache.written(&CONFIG_MAP, canary("a", 1, ""));
    assert_eq!(reader.finds(&cache, &map), Ok(true));

    // Once the fetch has found it deleted, a late reply does not bring it back.
    assert_eq!(errands(&cache, &CONFIG_MAP), ["a"]);
    cache.fetched(&map, None);
    cache.written(&CONFIG_MAP, canary("a", 1, ""));
    assert_eq!(reader.finds(&cache, &map), Ok(false));
}

#[test]
fn namespaces_take_turns_at_being_fetched() {
    let cache = Cache::new(Extent::All).0;
    list(&cache, &SECRET, []);
    cache.read(&mut Subscription::default(), |cluster| {
        for name in ["a1", "a2", "a3", "b1"] {
            cluster.get(&Key::new(&SECRET, &name[..1], name)).unwrap_err();
        }
    });
    assert_eq!(errands(&cache, &SECRET), ["a1", "b1", "a2", "a3"]);
}

#[test]
fn an_object_that_cannot_be_fetched_is_not_waited_for_nor_taken_for_absent() {
    let (cache, mut reader) = (Cache::new(Extent::All).0, Subscription::default());
    let map = key(&CONFIG_MAP, "a");
    list(&cache, &CONFIG_MAP, []);
    assert_eq!(reader.finds(&cache, &map), Err(Unreadable::Loading));
    cache.fetch_is_failing(&map);
    assert!(reader.was_woken());
    assert!(matches!(reader.finds(&cache, &map), Err(Unreadable::Unanswered(_))));
    cache.fetched(&map, None);
    cache.fetch_is_failing(&map);
    assert_eq!(reader.finds(&cache, &map), Ok(false));
}

#[test]
fn a_shard_never_takes_what_it_has_spared_for_absent() {
    type Read = fn(&dyn Cluster) -> Result<usize, Unreadable>;
    let reads: [Read; 3] = [
        |cluster| Ok(cluster.get(&key(&CANARY, "a"))?.into_iter().count()),
        |cluster| Ok(cluster.related(&CANARY, "n", "x")?.len()),
        |cluster| Ok(cluster.outlines(&CANARY, "n")?.len()),
    ];
    for read in reads {
        // By the fetch, by the watch, and by neither, since it has gone.
        for (ending, count) in [("fetched", 1), ("watched", 1), ("gone", 0), ("deleted", 0)] {
            let (cache, mut reader) = (loaded(Extent::Share), Subscription::default());
            assert_eq!(sizes(&cache, &CANARY), (0, 1));
            assert_eq!(cache.read(&mut reader, read), Err(Unreadable::Loading));
            assert_eq!(errands(&cache, &CANARY), ["a"]);
            match ending {
                "fetched" => cache.fetched(&key(&CANARY, "a"), Some(canary("a", 1, "x"))),
                "gone" => cache.fetched(&key(&CANARY, "a"), None),
                "watched" => cache.watched(&CANARY, Event::Apply(canary("a", 2, "x"))),
                _ => {
                    cache.watched(&CANARY, Event::Delete(canary("a", 2, "x")));
                    cache.fetched(&key(&CANARY, "a"), Some(canary("a", 1, "x")));
                }
            }
            assert!(reader.was_woken(), "{ending}");
            assert_eq!(cache.read(&mut reader, read), Ok(count), "{ending}");
        }
    }
}

#[test]
fn a_shard_knows_what_is_absent_with_no_request() {
    let (cache, mut reader) = (loaded(Extent::Share), Subscription::default());
    assert_eq!(reader.finds(&cache, &key(&CANARY, "b")), Ok(false));
    assert_eq!(reader.counts(&cache, "y"), Ok(0));
    cache.watched(&CANARY, Event::Apply(canary("b", 2, "y")));
    assert_eq!((reader.counts(&cache, "y"), errands(&cache, &CANARY).len()), (Ok(1), 0));
}

#[test]
fn a_shard_that_lacks_many_objects_lists_them_once() {
    let (cache, mut reader) = (Cache::new(Extent::Share).0, Subscription::default());
    let all = || (0..100).map(|n| canary(&n.to_string(), 1, if n < 30 { "x" } else { "y" }));
    list(&cache, &CANARY, all());
    assert_eq!(reader.counts(&cache, "x"), Err(Unreadable::Loading));
    assert_eq!(errands(&cache, &CANARY), ["list"]);
    assert!(cache.until_a_list_is_wanted(&CANARY).now_or_never().is_some());
    assert_eq!(reader.counts(&cache, "x"), Err(Unreadable::Loading));
    list(&cache, &CANARY, all());
    assert_eq!((reader.counts(&cache, "x"), sizes(&cache, &CANARY)), (Ok(30), (30, 70)));
    assert!(errands(&cache, &CANARY).is_empty());
}

#[test]
fn a_service_goes_with_its_rollout_and_is_every_shards_once_that_is_gone() {
    let cache = shard_a();
    list(
        &cache,
        &ROLLOUT,
        [rollout("ours", 1, "a"), rollout("comes", 1, "b"), rollout("goes", 1, "b")],
    );
    list(&cache, &SERVICE, ["ours", "comes", "goes", "orphan"].map(service_of));
    let served = || {
        let all = ["ours", "comes", "goes", "orphan"].into_iter();
        Vec::from_iter(all.filter(|name| cache.needs_a_worker(&key(&SERVICE, name))))
    };
    assert_eq!((served(), sizes(&cache, &ROLLOUT)), (vec!["ours", "orphan"], (1, 2)));

    cache.watched(&ROLLOUT, Event::Apply(rollout("ours", 2, "b")));
    cache.watched(&ROLLOUT, Event::Apply(rollout("comes", 3, "a")));
    cache.watched(&ROLLOUT, Event::Delete(rollout("goes", 4, "b")));
    for name in errands(&cache, &SERVICE) {
        cache.fetched(&key(&SERVICE, &name), Some(service_of(&name)));
    }
    assert_eq!(served(), ["comes", "goes", "orphan"]);
    cache.sweep();
    assert_eq!([&ROLLOUT, &SERVICE].map(|kind| sizes(&cache, kind)), [(1, 1), (3, 1)]);
}

#[test]
fn a_reply_that_the_watch_has_overtaken_is_dropped_even_with_no_reader() {
    for reply in [None, Some(canary("a", 1, "x"))] {
        let (cache, mut reader) = (loaded(Extent::Share), Subscription::default());
        reader.finds(&cache, &key(&CANARY, "a")).unwrap_err();
        assert!(cache.next_errand(&CANARY).now_or_never().is_some());
        cache.read(&mut reader, |_| ());
        cache.watched(&CANARY, Event::Apply(canary("a", 2, "x")));
        cache.fetched(&key(&CANARY, "a"), reply);
        assert_eq!(version(&cache, "a").as_deref(), Some("2"));
    }
}

#[test]
fn a_held_service_arrives_when_its_rollout_comes_back_or_is_missing_from_a_list() {
    let cache = shard_a();
    list(&cache, &ROLLOUT, [rollout("shop", 1, "a")]);
    list(&cache, &SERVICE, [service_of("shop")]);
    let mut arrivals = cache.arrivals(&SERVICE);
    let mut has_arrived = || std::iter::from_fn(|| arrivals.try_recv().ok()).count() > 0;
    assert!(has_arrived());
    cache.watched(&ROLLOUT, Event::Apply(rollout("shop", 2, "b")));
    assert!(!has_arrived());
    cache.watched(&ROLLOUT, Event::Apply(rollout("shop", 3, "a")));
    assert!(has_arrived());
    list(&cache, &ROLLOUT, []);
    assert!(has_arrived());
}

#[test]
fn a_service_has_no_worker_until_its_rollout_lets_go_of_it() {
    let naming = |version: u64, generation: u64, service: &str| {
        let metadata = json!({"generation": generation, "labels": {"shard": "a"}});
        raw("shop", version, json!({"metadata": metadata, "spec": {"service": service}}))
    };
    let endings: [&dyn Fn(&Cache); 4] = [
        &|cache| cache.watched(&ROLLOUT, Event::Apply(naming(3, 2, "other"))),
        &|cache| cache.watched(&ROLLOUT, Event::Delete(naming(3, 1, "shop"))),
        &|cache| list(cache, &ROLLOUT, [naming(3, 1, "replaced")]),
        &|cache| {
            cache.unavailable(&ROLLOUT, Unreadable::NotServed(&ROLLOUT));
            list(cache, &ROLLOUT, []);
        },
    ];
    for (extent, is_listed_first) in
        [(Extent::All, true), (Extent::All, false), (Extent::Share, false)]
    {
        for (number, ending) in endings.iter().enumerate() {
            let cache = Cache::new(extent).0;
            cache.serve(Arc::new(ShardA(&ROLLOUT)));
            list(&cache, &ROLLOUT, [naming(1, 1, "shop")]);
            list(&cache, &SERVICE, is_listed_first.then(|| service_of("shop")));
            cache.serve(Arc::new(ShardA(&SERVICE)));
            cache.watched(&SERVICE, Event::Apply(service_of("shop")));
            cache.watched(&ROLLOUT, Event::Apply(naming(1, 1, "shop")));
            let mut arrivals = cache.arrivals(&SERVICE);
            let mut look = || {
                let all = std::iter::from_fn(|| arrivals.try_recv().ok());
                let count = all.filter(|it| matches!(it, Arrival::Object(_))).count();
                (count > 0, cache.needs_a_worker(&key(&SERVICE, "shop")))
            };
            assert_eq!(look(), (true, false));
            cache.watched(&ROLLOUT, Event::Apply(naming(2, 1, "shop")));
            assert_eq!(look(), (false, false));
            ending(&cache);
            assert_eq!(look(), (true, true), "{extent:?}, {is_listed_first}, {number}");
        }
    }
}

#[test]
fn a_sweep_keeps_a_write_that_the_watch_has_yet_to_show() {
    let cache = loaded(Extent::Share);
    cache.written(&CANARY, canary("a", 5, "x"));
    cache.sweep();
    assert_eq!(sizes(&cache, &CANARY), (1, 0));
    cache.watched(&CANARY, Event::Apply(canary("a", 5, "x")));
    cache.sweep();
    assert_eq!(sizes(&cache, &CANARY), (0, 1));
}
