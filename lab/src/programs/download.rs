//! Installing straight from the channel, with no tool.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

use super::{
    archive,
    pins::{CHANNEL, PACKAGES, PLATFORM, Package},
};
use crate::http;

const ATTEMPTS: u32 = 3;
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const MEGABYTE: u64 = 1_000_000;

pub async fn install(staging: &Path, bin: &Path) -> Result<()> {
    http::use_ring();
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(30))
        .read_timeout(Duration::from_secs(120))
        .build()
        .context("cannot set up HTTPS; install the system's CA certificates")?;
    let channel =
        Channel::from_name(CHANNEL, &ChannelConfig::default_with_root_dir(PathBuf::new()));

    let mut unpacking = JoinSet::new();
    for package in &PACKAGES {
        let url = channel.base_url.url().join(&format!("{PLATFORM}/{}", package.file_name()))?;
        let file = staging.join(package.file_name());
        let mut attempt = 1;
        while let Err(error) = fetch(&client, url.as_str(), package, &file).await {
            if attempt == ATTEMPTS {
                return Err(error
                    .context(format!("cannot download {url}; check the network and run again")));
            }
            eprintln!("  {}: {error:#}; trying again", package.name);
            tokio::time::sleep(Duration::from_secs(attempt.into())).await;
            attempt += 1;
        }
        let bin = bin.to_owned();
        unpacking.spawn_blocking(move || {
            archive::unpack(package, &file, &bin)
                .with_context(|| format!("cannot unpack {}", package.file_name()))
                .inspect(|()| eprintln!("  {} {}: unpacked", package.name, package.version))
        });
    }
    unpacking.join_all().await.into_iter().collect()
}

async fn fetch(client: &reqwest::Client, url: &str, package: &Package, to: &Path) -> Result<()> {
    let label = format!("{} {}", package.name, package.version);
    let mut response = client.get(url).send().await?.error_for_status()?;
    let size = response.content_length().map_or("?".into(), |size| (size / MEGABYTE).to_string());
    eprintln!("  {label}: downloading {size} MB");

    let mut file = File::create(to)?;
    let mut hash = Sha256::new();
    let (mut received, mut shown) = (0, Instant::now());
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        hash.update(&chunk);
        received += chunk.len() as u64;
        if shown.elapsed() >= PROGRESS_EVERY {
            eprintln!("  {label}: {} of {size} MB", received / MEGABYTE);
            shown = Instant::now();
        }
    }
    let sha256 = format!("{:x}", hash.finalize());
    ensure!(sha256 == package.sha256, "its SHA-256 is {sha256}, not the pinned {}", package.sha256);
    Ok(())
}

#[cfg(test)]
mod tests {
    use hyper::StatusCode;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_download_that_differs_from_its_pin_is_refused() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(http::serve(listener, |_| async {
            http::reply(StatusCode::OK, "other bytes")
        }));

        let result =
            fetch(&http::client().unwrap(), &url, &PACKAGES[0], Path::new("/dev/null")).await;

        assert!(result.unwrap_err().to_string().contains("not the pinned"));
    }
}
