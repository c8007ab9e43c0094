# shellcheck shell=bash
# Fetches what the tests need, once. It is sourced in the checkout's top folder.
export TEST_TOOLS=$PWD/target/tools

# fetch FOLDER [PIP OPTION...] PACKAGE...: unpacks NVIDIA's wheels.
fetch() {
    local folder=$TEST_TOOLS/$1
    shift
    [[ -d $folder ]] && return
    echo "Fetching $*"
    rm -rf "$folder.partial"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
        --no-deps --target "$folder.partial" "$@" && mv "$folder.partial" "$folder"
}

# fetch_runtimes NAME PLATFORM: another platform's runtimes, into NAME12 and NAME13.
fetch_runtimes() {
    fetch "${1}12" --only-binary=:all: --platform "$2" nvidia-cuda-runtime-cu12=='12.9.*' &&
        fetch "${1}13" --only-binary=:all: --platform "$2" nvidia-cuda-runtime=='13.0.*'
}

# need COMMAND...
need() {
    local name
    for name; do
        command -v "$name" >/dev/null || {
            echo "$name is missing. .ci/run lists the packages to install." >&2
            exit 1
        }
    done
}

# add_target TARGET: its standard library, from rustup or else built from conda-forge's sources.
add_target() {
    local root=$TEST_TOOLS/sysroot version flags=CARGO_TARGET_${1//-/_}_RUSTFLAGS
    local library=$root/src/lib/rustlib/src/rust/library libraries=$root/lib/rustlib/$1/lib name
    if [[ ! -d $libraries ]]; then
        [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1" && return
        need micromamba
        version=$(rustc -V | cut -d' ' -f2)
        [[ -d $library ]] || micromamba create -qy -p "$root/src" -c conda-forge --no-deps "rust-src=$version"
        RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=cuwhy \
            RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Awarnings" \
            cargo build -q --locked --release --manifest-path "$library/sysroot/Cargo.toml" \
            --target "$1" --target-dir "$root/build" --features backtrace,panic-unwind
        mkdir -p "$libraries"
        cp "$root/build/$1/release/deps/"*.{rlib,rmeta} "$libraries"
        if [[ $1 == *-windows-gnu ]]; then
            for name in rsbegin rsend; do
                RUSTC_BOOTSTRAP=1 rustc -Awarnings --target "$1" --emit=obj -o "$libraries/$name.o" "$library/rtstartup/$name.rs"
            done
        fi
    fi
    export "${flags^^}=--sysroot $root"
}
