//! How long one pass over an ExtendedDaemonSet takes to plan. Run: `cargo bench`.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use penstock::sim::Sim;
use serde_json::{Value, json};

const KIND: &str = "ExtendedDaemonSet";
const PASSES: usize = 101;

fn spec(image: &str, canary: Value) -> Value {
    let pod = json!({"containers": [{"name": "agent", "image": image}], "nodeSelector": {"kubernetes.io/os": "linux"}});
    let rolling = json!({"maxUnavailable": "1%", "slowStartAdditiveIncrease": "100%"});
    json!({"spec": {"template": {"spec": pod}, "strategy": {"rollingUpdate": rolling, "canary": canary}}})
}

fn median_pass(sim: &Sim) -> Duration {
    let time = |_| {
        let start = Instant::now();
        black_box(sim.would_write(KIND, "agent"));
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..PASSES).map(time).collect();
    times.sort();
    times[PASSES / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "{:>6} {:>10} {:>16} {:>18}",
        "nodes", "at rest", "starting update", "choosing a canary"
    );
    for nodes in [500, 5000] {
        let mut sim = Sim::default();
        for index in 0..nodes {
            let name =
                format!("ip-10-0-{}-{}.eu-west-1.compute.internal", index / 250, index % 250);
            let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "zone": (index % 3).to_string()});
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            sim.patch("Node", &name, &json!({"metadata": {"labels": labels}, "status": status}));
        }
        sim.patch(KIND, "agent", &spec("agent:1", Value::Null));
        sim.run_for(Duration::from_secs(3600))?;
        assert_eq!(sim.get(KIND, "agent")["status"]["ready"], nodes);
        let at_rest = median_pass(&sim);

        sim.patch(KIND, "agent", &json!({"metadata": {"annotations": {"extendeddaemonset.datadoghq.com/rollout-frozen": "true"}}}));
        sim.patch(KIND, "agent", &spec("agent:2", Value::Null));
        sim.run_for(Duration::ZERO)?;
        sim.patch(KIND, "agent", &json!({"metadata": {"annotations": null}}));
        let updating = median_pass(&sim);

        sim.patch(
            KIND,
            "agent",
            &spec("agent:3", json!({"replicas": "1%", "nodeAntiAffinityKeys": ["zone"]})),
        );
        println!("{nodes:>6} {at_rest:>10.2?} {updating:>16.2?} {:>18.2?}", median_pass(&sim));
    }
    Ok(())
}
