//! The closed list of cures that can be applied from outside a program.

use crate::report::Finding;
use cuwhy_format::settings;
use std::path::Path;
use std::process::Command;

pub const CURABLE: [&str; 5] =
    ["console-stall", "hot-query", "launch-blocking", "slow-setting", "ptx-jit"];
/// The most that the driver allows.
const CACHE_BYTES: &str = "4294967296";

#[derive(Clone, PartialEq)]
pub enum Cure {
    RelayConsole,
    CacheQueries,
    Unset(String),
    CacheCode,
}

impl Cure {
    pub fn of(finding: &Finding) -> Option<Self> {
        Some(match (finding.id, finding.evidence["setting"].as_str()) {
            ("console-stall", _) => Self::RelayConsole,
            ("hot-query", _) => Self::CacheQueries,
            ("launch-blocking", _) => Self::Unset("CUDA_LAUNCH_BLOCKING".into()),
            ("ptx-jit", _)
            | ("slow-setting", Some("CUDA_CACHE_DISABLE" | "CUDA_CACHE_MAXSIZE")) => {
                Self::CacheCode
            }
            ("slow-setting", Some(name)) => Self::Unset(name.into()),
            _ => return None,
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::RelayConsole => "console writes taken off the program's threads".into(),
            Self::CacheQueries => "device attributes answered from a cache".into(),
            Self::Unset(name) => format!("{name} unset"),
            Self::CacheCode => "the JIT cache turned on".into(),
        }
    }

    /// The shim unsets a variable again as CUDA starts, in case the program has set it.
    pub fn apply(&self, command: &mut Command, scratch: &Path) {
        match self {
            Self::RelayConsole => command,
            Self::CacheQueries => command.env(settings::CURE, settings::CACHE_QUERIES),
            Self::Unset(name) => command.env_remove(name).env(settings::CURE, name),
            Self::CacheCode => command
                .env("CUDA_CACHE_PATH", scratch.join("cache"))
                .env("CUDA_CACHE_MAXSIZE", CACHE_BYTES)
                .env(settings::CURE, "CUDA_CACHE_DISABLE"),
        };
    }
}
