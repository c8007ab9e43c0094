//! The bundled test apps. Each has a faulty form, which earns the finding that it is named after,
//! and a cured form, which earns none.

pub struct App {
    pub name: &'static str,
    pub fault: &'static str,
    /// Whether the fault shows only when stdout is a terminal that is read slowly.
    pub needs_slow_terminal: bool,
}

const fn app(name: &'static str, fault: &'static str) -> App {
    App { name, fault, needs_slow_terminal: false }
}

pub const APPS: &[App] = &[
    App {
        needs_slow_terminal: true,
        ..app("console-stall", "prints a line a frame to a slow terminal")
    },
    app("hot-query", "asks for the device's properties in every frame"),
    app("failed-call", "launches 2,048 threads a block and ignores the status"),
    app("no-gpu-work", "looks for the wrong device and falls back to the CPU"),
];
