//! Other processes, seen from outside.

use super::{SHIM_NAME, inspect};
use crate::units::Nanos;
use cuwhy_format::settings;
use nix::unistd::geteuid;
use std::fs;
use std::path::{Path, PathBuf};

/// `/proc` counts CPU time in these, whatever the kernel's own tick.
const USER_TICK: Nanos = Nanos::millis(10);
/// The inode of the first pid namespace.
const HOST_PIDS: &str = "pid:[4026531836]";

/// Its name, and the numbers that follow that.
fn stat(pid: u32) -> Option<(String, Vec<u64>)> {
    let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.into(), rest.split(' ').map(|field| field.parse().unwrap_or(0)).collect()))
}

pub fn name_and_parent(pid: u32) -> Option<(String, Option<u32>)> {
    let (name, fields) = stat(pid)?;
    Some((name, fields.get(1).map(|parent| *parent as u32)))
}

/// Its own CPU time, and that of the children that it has waited for.
pub fn cpu(pid: u32) -> Option<(Nanos, Nanos)> {
    let [user, system, reaped_user, reaped_system] = *stat(pid)?.1.get(11..)?.first_chunk()?;
    Some((
        USER_TICK.times((user + system) as f64),
        USER_TICK.times((reaped_user + reaped_system) as f64),
    ))
}

/// The process and its descendants, parents first.
pub fn family(root: u32) -> Vec<u32> {
    let mut family = vec![root];
    for index in 0.. {
        let Some(parent) = family.get(index) else { break };
        family.extend(children(*parent));
    }
    family
}

pub fn program(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

pub fn has_host_pids() -> bool {
    fs::read_link("/proc/self/ns/pid").is_ok_and(|link| link.as_os_str() == HOST_PIDS)
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists
        .flat_map(|list| {
            list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect::<Vec<_>>()
        })
        .collect()
}

pub fn obstacle(pid: u32) -> Option<&'static str> {
    let read =
        |file| Some(String::from_utf8_lossy_owned(fs::read(format!("/proc/{pid}/{file}")).ok()?));
    inspect::program(Path::new(&format!("/proc/{pid}/exe"))).obstacle.or_else(|| {
        let maps = read("maps").filter(|maps| !maps.is_empty())?;
        if !maps.contains(SHIM_NAME) {
            return Some("LD_PRELOAD was removed from its environment");
        }
        // A program that sets its title overwrites both variables here.
        let variables = read("environ")?;
        (variables.contains(SHIM_NAME) && !variables.contains(&format!("{}=", settings::DIR)))
            .then_some("CUWHY_DIR was removed from its environment")
    })
}

/// Whether the process has become a user who cannot add a file to our folders.
pub fn is_another_user(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let user = status
        .lines()
        .find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().nth(1)?.parse().ok());
    user.is_some_and(|user: u32| user != 0 && user != geteuid().as_raw())
}

/// Whether any process has the shim, and has been told to record there.
pub fn is_anyone_recording(folder: &Path) -> bool {
    let wanted = format!("{}={}\0", settings::DIR, folder.display());
    let has_it = |entry: fs::DirEntry| {
        let variables = fs::read(entry.path().join("environ")).unwrap_or_default();
        let variables = String::from_utf8_lossy(&variables);
        variables.contains(&wanted) && variables.contains(SHIM_NAME)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().any(has_it)
}
