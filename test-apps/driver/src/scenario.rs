//! The machine that is being simulated: an ordinary one, or that of a test app's fault.

use std::sync::LazyLock;

static SCENARIO: LazyLock<String> =
    LazyLock::new(|| std::env::var(cuwhy_test_catalog::SCENARIO).unwrap_or_default());

pub fn is_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
}

pub fn launches_block() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| is_on("CUDA_LAUNCH_BLOCKING"));
    *IS_ON
}

pub fn is_wddm() -> bool {
    *SCENARIO == "wddm-batching"
}

pub fn has_cold_core() -> bool {
    *SCENARIO == "cold-core"
}

/// How many times longer a kernel takes than it would.
pub fn slowdown() -> u64 {
    if ["gpu-throttled", "gpu-contention"].contains(&SCENARIO.as_str()) { 2 } else { 1 }
}
