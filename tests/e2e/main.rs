//! Small real programs, run under the built command. A test that needs more than a C and a C++
//! compiler is ignored here, and `scripts/test` runs it once it has found or fetched the tools.

mod cli;
mod console;
mod counters;
mod course;
mod damage;
mod faults;
mod findings;
mod gpu;
mod gpu_time;
mod hazards;
mod lab;
mod launcher;
mod libraries;
mod loading;
mod mounts;
mod page;
mod privacy;
mod ranks;
mod readers;
mod scale;
mod sharing;
mod sites;
mod software;
mod stored;
mod terminal;
mod toolkit;
mod top;
mod verdicts;
mod windows;
mod work;
