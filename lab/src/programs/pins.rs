//! The exact conda-forge builds. All are static executables, so they need no other package.

use sha2::{Digest, Sha256};

pub const CHANNEL: &str = "conda-forge";
pub const PLATFORM: &str = "linux-64";

#[derive(Clone, Copy)]
pub enum Format {
    Conda,
    TarBz2,
}

pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub build: &'static str,
    pub format: Format,
    pub sha256: &'static str,
    /// The files to take from the package's `bin/`.
    pub programs: &'static [&'static str],
}

impl Package {
    pub fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.build)
    }

    pub fn file_name(&self) -> String {
        match self.format {
            Format::Conda => format!("{}.conda", self.stem()),
            Format::TarBz2 => format!("{}.tar.bz2", self.stem()),
        }
    }
}

/// Changes with any pin, so that checkouts with different pins can share a cache.
pub fn fingerprint() -> String {
    let mut hash = Sha256::new();
    for package in &PACKAGES {
        hash.update(package.sha256);
        hash.update(package.programs.join(" "));
    }
    format!("{:.12x}", hash.finalize())
}

pub static PACKAGES: [Package; 6] = [
    Package {
        name: "prometheus",
        version: "2.34.0",
        build: "ha8f183a_0",
        format: Format::TarBz2,
        sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        programs: &["prometheus"],
    },
    Package {
        name: "etcd",
        version: "3.4.16",
        build: "ha8f183a_0",
        format: Format::TarBz2,
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        programs: &["etcd"],
    },
    Package {
        name: "kubernetes-server",
        version: "1.34.3",
        build: "h6950dcc_0",
        format: Format::Conda,
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    },
    Package {
        name: "kubernetes-client",
        version: "1.34.3",
        build: "h6950dcc_0",
        format: Format::Conda,
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        programs: &["kubectl"],
    },
    Package {
        name: "kubernetes-helm",
        version: "4.2.0",
        build: "h519d9b9_0",
        format: Format::Conda,
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        programs: &["helm"],
    },
    Package {
        name: "traefik",
        version: "3.7.1",
        build: "h1266ff2_0",
        format: Format::Conda,
        sha256: "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a",
        programs: &["traefik"],
    },
];
