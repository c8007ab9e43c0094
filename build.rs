//! Builds the shim, the test apps and the simulated driver, for the command to carry inside it.

use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// What each is called here, and what cargo calls it on Linux and on Windows.
const FILES: [(&str, [&str; 2]); 3] = [
    ("shim", ["libcuwhy_shim.so", "cuwhy_shim.dll"]),
    ("driver", ["libcuwhy_simulated_driver.so", "cuwhy_simulated_driver.dll"]),
    ("apps", ["examples/cuwhy-test-apps", "examples/cuwhy-test-apps.exe"]),
];

const PARTS_OF_GLIBC: [&str; 3] = ["ld-linux", "libdl.so", "libpthread.so"];

fn main() -> Result<(), Box<dyn Error>> {
    for path in ["shim", "test-apps", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    // For type-checking a target that this machine cannot link.
    println!("cargo::rerun-if-env-changed=CUWHY_CHECK_ONLY");
    if env::var_os("CUWHY_CHECK_ONLY").is_some() {
        println!("cargo::rustc-env=CUWHY_BUNDLE_DIGEST=none");
        return Ok(FILES.iter().try_for_each(|(name, _)| fs::write(out.join(name), ""))?);
    }
    // Beside the profiles' folders, so that debug, release and lint builds share one build.
    let build = out.ancestors().nth(5).ok_or("OUT_DIR is not in a target folder")?.join("bundle");
    // A program that the shim enters may have another version of Microsoft's C runtime, or none.
    let own_runtime = target.ends_with("-msvc").then_some("-Ctarget-feature=+crt-static");
    let inherited = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let flags: Vec<_> = inherited.split_terminator('\x1f').chain(own_runtime).collect();
    let status = Command::new(env::var("CARGO")?)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .args(["build", "--profile=embedded", "--target", &target, "--target-dir"])
        .arg(&build)
        .args(["-p", "cuwhy-shim", "-p", "cuwhy-simulated-driver", "-p", "cuwhy-test-apps"])
        .args(["--lib", "--examples"])
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()?;
    if !status.success() {
        return Err("the shim or the test apps did not build".into());
    }

    let mut digest = DefaultHasher::new();
    let is_windows = env::var_os("CARGO_CFG_WINDOWS").is_some();
    for (name, built) in FILES {
        let mut bytes =
            fs::read(build.join(&target).join("embedded").join(built[usize::from(is_windows)]))?;
        if name == "shim" && !is_windows {
            loosen_imports(&mut bytes)?;
        }
        bytes.hash(&mut digest);
        fs::write(out.join(name), bytes)?;
    }
    println!("cargo::rustc-env=CUWHY_BUNDLE_DIGEST={:016x}", digest.finish());
    Ok(())
}

/// A musl program inherits `LD_PRELOAD` too, and dies if the library needs anything of glibc's
/// that musl lacks. So every import becomes weak, and the C library the only dependency. That
/// also keeps an old glibc's libpthread, with its signal handlers, out of a program that has none.
/// There an import of libdl's or libpthread's is null: `scripts/release` refuses any that is new.
fn loosen_imports(file: &mut [u8]) -> Result<(), Box<dyn Error>> {
    let original = file.to_vec();
    let data = original.as_slice();
    let sections = elf::FileHeader64::<LE>::parse(data)?.sections(LE, data)?;
    let offset_of = |field: *const u8| field.addr() - data.as_ptr().addr();

    for symbol in sections.symbols(LE, data, elf::SHT_DYNSYM)?.iter().skip(1) {
        if symbol.is_undefined(LE) {
            file[offset_of((&raw const symbol.st_info).cast())] =
                elf::STB_WEAK.0 << 4 | symbol.st_type().0;
        }
    }

    let (dynamic, link) = sections
        .iter()
        .find_map(|section| section.dynamic(LE, data).transpose())
        .ok_or("the shim has no dynamic section")??;
    let strings = sections.strings(LE, data, link)?;
    let needed = || dynamic.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED);
    let libc = needed()
        .find(|entry| entry.string(LE, strings).is_ok_and(|name| name.starts_with(b"libc.so")))
        .ok_or("the shim does not need the C library")?;
    let libc = u32::try_from(libc.d_val(LE))?.to_le_bytes();
    let is_part = |name: &[u8]| PARTS_OF_GLIBC.iter().any(|part| name.starts_with(part.as_bytes()));
    let mut write = |field: *const u8, bytes: &[u8]| {
        file[offset_of(field)..][..bytes.len()].copy_from_slice(bytes);
    };
    for entry in needed().filter(|entry| entry.string(LE, strings).is_ok_and(is_part)) {
        write((&raw const entry.d_val).cast(), &libc);
    }

    // The dynamic linker aborts if versions are asked of a file that is not loaded, and before 2.30
    // if a versioned symbol is not in the file that was asked. So those imports lose their versions.
    let (mut needs, _) = sections.gnu_verneed(LE, data)?.ok_or("the shim needs no version")?;
    let (uses, _) = sections.gnu_versym(LE, data)?.ok_or("the shim uses no version")?;
    while let Some((need, mut versions)) = needs.next()? {
        if !is_part(need.file(LE, strings)?) {
            continue;
        }
        write((&raw const need.vn_file).cast(), &libc);
        while let Some(version) = versions.next()? {
            for used in uses.iter().filter(|used| used.0.get(LE).0 == version.vna_other.get(LE).0) {
                write((&raw const used.0).cast(), &elf::VER_NDX_GLOBAL.0.to_le_bytes());
            }
        }
    }
    Ok(())
}
