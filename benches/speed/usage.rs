//! What a process has used, from Linux's `/proc`.

use std::fs;

use crate::Result;
use crate::report::median;

const TICKS_PER_SECOND: f64 = 100.0;

/// What one run cost. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub elapsed: f64,
    pub own_cpu: f64,
    pub server_cpu: f64,
    pub peak_mib: f64,
}

impl Usage {
    /// The median times, and the highest memory.
    pub fn typical(runs: &[Self]) -> Self {
        Self {
            elapsed: median(runs.iter().map(|run| run.elapsed)),
            own_cpu: median(runs.iter().map(|run| run.own_cpu)),
            server_cpu: median(runs.iter().map(|run| run.server_cpu)),
            peak_mib: runs.iter().map(|run| run.peak_mib).fold(0.0, f64::max),
        }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            elapsed: self.elapsed + next.elapsed,
            own_cpu: self.own_cpu + next.own_cpu,
            server_cpu: self.server_cpu + next.server_cpu,
            peak_mib: self.peak_mib.max(next.peak_mib),
        }
    }
}

/// Seconds of CPU that a process has used.
pub fn own_cpu(process: u32) -> Result<f64> {
    cpu(process, 11)
}

/// Seconds of CPU that a process's ended children have used.
pub fn children_cpu(process: u32) -> Result<f64> {
    cpu(process, 13)
}

/// `field` counts from the one after the command's name. The system time follows the user time.
fn cpu(process: u32, field: usize) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks: f64 = fields.skip(field).take(2).map(str::parse::<f64>).sum::<std::result::Result<_, _>>()?;
    Ok(ticks / TICKS_PER_SECOND)
}

/// The most resident memory that a process has had. `None` once it has ended.
pub fn peak_mib(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
}
