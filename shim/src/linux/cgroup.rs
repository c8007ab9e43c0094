//! How long a cgroup's CPU quota has held the process back.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// Each version's mount point, its file of the quota, and its line and unit for throttled time.
const V2: (&str, &str, &str, u64) = ("/sys/fs/cgroup", "cpu.max", "throttled_usec ", 1000);
const V1: (&str, &str, &str, u64) =
    ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "throttled_time ", 1);

pub struct Throttling {
    /// The statistics of the nearest group that has a quota, with the line and its unit.
    source: Option<(PathBuf, &'static str, u64)>,
    at_start_ns: u64,
}

impl Throttling {
    /// `None` if the process's cgroup is not known.
    pub fn start() -> Option<Self> {
        let groups = read_to_string("/proc/self/cgroup").ok()?;
        let group_of = |wanted: &str| {
            groups.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
                controllers.split(',').any(|name| name == wanted).then_some(path)
            })
        };
        let ((root, quota, line, unit), group) =
            group_of("cpu").map(|group| (V1, group)).or(group_of("").map(|group| (V2, group)))?;
        let has_quota = |folder: &PathBuf| {
            read_to_string(folder.join(quota)).is_ok_and(|text| text.starts_with(char::is_numeric))
        };
        let mut folders = Path::new(group).ancestors().map(|group| Path::new(root).join(group));
        let source = folders.find(has_quota).map(|folder| (folder.join("cpu.stat"), line, unit));
        let mut throttling = Self { source, at_start_ns: 0 };
        throttling.at_start_ns = throttling.since_start_ns()?;
        Some(throttling)
    }

    pub fn since_start_ns(&self) -> Option<u64> {
        let Some((file, start, unit)) = &self.source else { return Some(0) };
        let text = read_to_string(file).ok()?;
        let count: u64 = text.lines().find_map(|line| line.strip_prefix(start))?.parse().ok()?;
        Some(count.saturating_mul(*unit).saturating_sub(self.at_start_ns))
    }
}
