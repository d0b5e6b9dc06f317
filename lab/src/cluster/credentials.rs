//! Bearer tokens and kubeconfigs.

use std::{fs::File, io::Read, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::{addresses::API_SERVER, sandbox::RunFolder};

pub const TOKENS: &str = "tokens.csv";

/// All are administrators. They have names of their own for the sake of the audit log.
const USERS: [&str; 7] = [
    "admin",
    "kube-controller-manager",
    "kube-scheduler",
    "traefik",
    "penstock",
    "upstream",
    "dashboard",
];

/// Writes the API server's token file, and `<user>.kubeconfig` for each user in it.
pub fn write(folder: &RunFolder) -> Result<()> {
    let mut tokens = String::new();
    for user in USERS {
        let token = random_hex()?;
        tokens += &format!("{token},{user},{user},system:masters\n");
        write_kubeconfig(folder, user, &token)?;
    }
    folder.write(TOKENS, &tokens)?;
    Ok(())
}

pub fn write_kubeconfig(folder: &RunFolder, user: &str, token: &str) -> Result<PathBuf> {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": "lab", "cluster": {
            "server": format!("https://{API_SERVER}"),
            "certificate-authority": folder.certificate(),
        } }],
        "users": [{ "name": user, "user": { "token": token } }],
        "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": user } }],
        "current-context": "lab",
    });
    folder.write(&format!("{user}.kubeconfig"), &config.to_string())
}

/// 32 random hexadecimal digits.
pub fn random_hex() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")
        .and_then(|mut it| it.read_exact(&mut bytes))
        .context("cannot read /dev/urandom")?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
