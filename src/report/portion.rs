//! One process's portion of the report's lists.

use super::{Call, Console, Copies, Failure, Finding, Graph, Kernel, Process};
use super::{calls, kernels, processes, work};
use crate::rules;
use crate::sites::Symbols;
use crate::trace::model::Trace;

pub struct Portion {
    pub process: Process,
    pub calls: Vec<Call>,
    pub kernels: Vec<Kernel>,
    pub graphs: Vec<Graph>,
    pub copies: Vec<Copies>,
    pub failures: Vec<Failure>,
    pub console: Vec<Console>,
    pub findings: Vec<Finding>,
}

impl Portion {
    /// Gives the portion of the process at an index. Only its findings have sites.
    pub fn maker(trace: &Trace, mut symbols: Symbols) -> impl Fn(usize) -> Self {
        let mut findings = vec![Vec::new(); trace.processes.len()];
        for finding in rules::each(trace) {
            let described = Finding::new(finding.clone(), trace, &mut symbols);
            finding.processes.iter().for_each(|index| findings[*index].push(described.clone()));
        }
        let start = trace.life().unwrap_or_default().start;
        move |index| {
            let own = &trace.processes[index..=index];
            Self {
                process: processes::describe(&own[0], trace, start),
                calls: calls::calls(own, |_| None),
                kernels: kernels::kernels(own, |_| None),
                graphs: kernels::graphs(own),
                copies: work::copies(own),
                failures: calls::failures(own),
                console: calls::console(own),
                findings: findings[index].clone(),
            }
        }
    }
}
