//! The command's library. Data flows one way:
//! [`launch`] records, [`trace`] reads, [`rules`] and [`report`] judge, and [`view`] formats.
//! [`compare`], [`check`], [`prove`], [`smoke`] and [`top`] work from reports, and [`export`] from the trace.

pub mod check;
pub mod compare;
pub mod export;
pub mod files;
pub mod launch;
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
