//! Three ranks, of which one is given four times the work. The cure shares it evenly.

use crate::gpu::{Gpu, Result};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

const RANKS: u32 = 3;

pub fn run(cured: bool) -> Result {
    let start = |rank: u32| {
        let mut command = crate::helper("straggler", cured)?;
        command.env("RANK", rank.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
    };
    let mut ranks = (0..RANKS).map(start).collect::<std::io::Result<Vec<_>>>()?;
    for ready in ranks.iter_mut().filter_map(|rank| rank.stdout.take()) {
        BufReader::new(ready).read_line(&mut String::new())?;
    }
    ranks.iter_mut().for_each(|rank| drop(rank.stdin.take()));
    ranks
        .iter_mut()
        .try_for_each(|rank| rank.wait()?.success().then_some(()).ok_or("a rank failed".into()))
}

/// It prints a line when it is ready, and starts when stdin ends.
pub fn rank(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new())?;
    let is_last = std::env::var("RANK")? == (RANKS - 1).to_string();
    gpu.frames(
        100,
        if cured {
            1000
        } else if is_last {
            2000
        } else {
            500
        },
    )
}
