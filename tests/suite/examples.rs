//! Every example promotes a good revision and rolls back a bad one.

use std::fs;
use std::path::{Path, PathBuf};

use penstock::sim::{ROUTERS, Reply, Sim};

use crate::shop::Shop;

/// What a folder holds, which is nothing if it does not exist.
fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn each_router_releases_with_each_of_its_strategies() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    for entry in ROUTERS.iter().filter(|it| !it.for_canaries.is_empty()) {
        let router = &examples.join(entry.name);
        let usual = router.join("canary.yaml");
        let mut shared = entries(router);
        shared.retain(|path| path.is_file() && *path != usual);
        for canary in entries(&router.join("strategies")).iter().chain([&usual]) {
            println!("{}", canary.display());
            let mut shop = Shop(Sim::default());
            for file in shared.iter().chain([canary]) {
                shop.apply(&fs::read_to_string(file).unwrap()).unwrap();
            }
            shop.until_phase("Initialized");
            assert_eq!(shop.condition("Accepted")["message"], "");
            for (image, reply, ending) in
                [("shop:2", Reply::Yes, "Succeeded"), ("shop:fail", Reply::No, "Failed")]
            {
                shop.set_reply("/smoke-test", reply);
                shop.deploy(image);
                shop.rests_as(ending, "shop:2");
            }
        }
    }
}
