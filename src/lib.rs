//! The command's library. Each module imports only from those before it: [`trace`] is the
//! recording, [`launch`] makes one, [`sites`], [`rules`] and [`report`] judge it, [`compare`],
//! [`check`], [`prove`], [`smoke`], [`top`] and [`export`] build on that, and [`view`] formats.

pub mod check;
pub mod compare;
pub mod export;
pub mod files;
pub mod launch;
pub mod names;
mod parallel;
pub mod progress;
pub mod prove;
pub mod report;
pub mod rules;
pub mod sites;
pub mod smoke;
pub mod suite;
pub mod top;
pub mod trace;
pub mod units;
pub mod view;
