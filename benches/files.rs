//! How `check` and `simulate` grow with their input. Run: `cargo bench --bench files`.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A Rollout, its two Services and its route.
const APPLICATION: &str = include_str!("../examples/rollouts/traefik.yaml");

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A folder with these files.
fn folder(files: impl Iterator<Item = (String, String)>) -> Outcome<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("files");
    _ = fs::remove_dir_all(&folder);
    for (name, text) in files {
        fs::create_dir_all(folder.join(&name))?;
        fs::write(folder.join(name).join("all.yaml"), text)?;
    }
    Ok(folder)
}

fn measure(command: &str, what: &str, folder: &Path) -> Outcome<()> {
    let began = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_penstock"))
        .arg(command)
        .arg(folder)
        .stdout(Stdio::null())
        .spawn()?;
    let mut peak = 0;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib =
            status.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next()?.parse().ok());
        peak = peak.max(kib.unwrap_or(0_u64) / 1024);
        std::thread::sleep(Duration::from_millis(2));
    }
    if !child.wait()?.success() {
        return Err(format!("{command} failed on {what}").into());
    }
    println!("{command}, {what}: {:.2?}, {peak} MiB", began.elapsed());
    Ok(())
}

fn main() -> Outcome<()> {
    let named = |number: usize| APPLICATION.replace("shop", &format!("app{number}"));
    for count in [500, 5000] {
        let one = (0..count).map(named).collect::<Vec<_>>().join("---\n");
        measure(
            "check",
            &format!("{count} applications in one file"),
            &folder([(String::new(), one)].into_iter())?,
        )?;
    }
    for count in [2000, 20_000] {
        let files = (0..count).map(|number| (number.to_string(), APPLICATION.to_owned()));
        measure("check", &format!("{count} folders with the same names"), &folder(files)?)?;
    }
    for count in [200, 2000] {
        let files = (0..count).map(|number| (number.to_string(), named(number)));
        measure("simulate", &format!("{count} applications"), &folder(files)?)?;
    }
    for count in [100, 1000] {
        let steps =
            "- setWeight: 25\n        - pause: {duration: 1m}\n        ".repeat(count / 2 - 1);
        let text = APPLICATION.replace("- setWeight: 25", &format!("{steps}- setWeight: 25"));
        measure(
            "simulate",
            &format!("{count} steps"),
            &folder([(String::new(), text)].into_iter())?,
        )?;
    }
    Ok(())
}
