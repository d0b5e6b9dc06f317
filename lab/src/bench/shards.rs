//! What a shard holds, against an operator that serves everything and one that serves nothing.

use anyhow::Result;

use super::{population::SHARDS, scenarios::Trial};
use crate::kit::AuditLog;

impl Trial<'_> {
    pub async fn shards(&mut self) -> Result<()> {
        let idle = self.start_as("An idle operator", &["--namespace=default"]).await?;
        let whole = self.start_as("One operator", &[]).await?;
        let mut largest: f64 = 0.0;
        for shard in 0..SHARDS {
            let flag = format!("--shard-selector=shard={shard}");
            largest = largest.max(self.start_as(&format!("Shard {shard}"), &[&flag]).await?);
        }
        let share = 100.0 * (largest - idle) / (whole - idle);
        self.note("The largest shard's part of the heap beyond an idle one's (%)", share);
        Ok(())
    }

    /// Gives its heap at rest.
    async fn start_as(&mut self, title: &str, flags: &[&str]) -> Result<f64> {
        let audit = AuditLog::from_now(self.folder)?;
        self.contender.start(flags)?;
        self.until_it_writes_nothing().await?;
        let (heap, peak) = (self.contender.memory("RssAnon")?, self.contender.memory("VmHWM")?);
        let used = self.contender.cpu()?;
        self.note(&format!("{title}: heap (MiB)"), heap);
        self.note(&format!("{title}: peak memory (MiB)"), peak);
        self.note(&format!("{title}: CPU for starting (s)"), used.as_secs_f64());
        self.note(&format!("{title}: requests for starting"), self.requests(&audit).len() as f64);
        Ok(heap)
    }
}
