//! Takes one of the lab's programs away for a while. Only a test with a cluster of its own may.

use std::{fs, path::PathBuf};

use super::must;
use crate::{cluster, sandbox::RunFolder};

/// The program is killed within a moment, and started again when this is dropped.
pub struct Outage(PathBuf);

impl Outage {
    pub fn of(program: &str) -> Self {
        Self(must(
            RunFolder::current().and_then(|folder| folder.write(&cluster::stop_file(program), "")),
        ))
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        // It fails only once the whole lab is gone.
        let _ = fs::remove_file(&self.0);
    }
}
