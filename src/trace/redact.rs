//! Takes hosts, paths and arguments out of a trace as it is read, so that no rule or view has them.

use super::model::Trace;
use crate::names::file_name;
use cuwhy_format::definition::{Definition, Failure, Gap};
use std::collections::HashMap;

/// Drops all from the first word that holds a separator to the last separator. A path may have
/// spaces in it, so nothing between can be trusted.
fn text(text: &str) -> String {
    let Some(first) = text.find(['/', '\\']) else { return text.into() };
    let kept = text[..first].trim_end_matches(|c: char| !c.is_whitespace());
    format!("{kept}{}", file_name(text))
}

/// A name with spaces may be a title that the program gave itself, with its arguments in it.
fn command(words: &mut Vec<String>) {
    let is_plain = |program: &&String| !program.contains(' ') || program.ends_with(".exe");
    let program = words.first().filter(is_plain).map_or("program", |it| file_name(it));
    *words = vec![program.into()];
}

/// A module and a source file keep their paths until their site has been found.
pub fn definition(mut definition: Definition) -> Definition {
    match &mut definition {
        Definition::Process(process) => command(&mut process.command),
        Definition::Library(path) => *path = file_name(path).into(),
        Definition::Setting(_, ids) if ids.contains("GPU-") || ids.contains("MIG-") => {
            *ids = "(GPU ids)".into()
        }
        Definition::Setting(_, words)
        | Definition::Label(_, words)
        | Definition::Gap(Gap { why: words, .. })
        | Definition::Failure(_, Failure { explanation: Some(words), .. }) => *words = text(words),
        _ => {}
    }
    definition
}

/// The rest: hosts are numbered across the processes.
pub fn trace(trace: &mut Trace) {
    let mut hosts = HashMap::new();
    let named = trace.processes.iter_mut().map(|process| &mut process.info.host);
    for host in named.chain(trace.runs.all.iter_mut().map(|run| &mut run.host)) {
        let next = hosts.len() + 1;
        *host = format!("host{}", hosts.entry(std::mem::take(host)).or_insert(next));
    }
    for run in &mut trace.runs.all {
        command(&mut run.command);
        run.unobserved.iter_mut().for_each(|it| it.why = text(&it.why));
    }
    trace.unreadable.iter_mut().for_each(|file| file.why = text(&file.why));
    if let Some(machine) = &mut trace.runs.machine {
        machine.missing = machine.missing.as_deref().map(text);
        for user in machine.gpus.iter_mut().flat_map(|gpu| gpu.users.values_mut()) {
            user.name = user.name.as_deref().map(text);
        }
    }
    trace.is_redacted = true;
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_files_name_is_left() {
        for (text, left) in [
            ("the code in /home/a b/c/x.so is not hooked", "the code in x.so is not hooked"),
            (r"C:\Users\A B\app.exe", "app.exe"),
            ("load data/private/#.npy", "load #.npy"),
            ("no path", "no path"),
        ] {
            assert_eq!(super::text(text), left);
        }
    }
}
