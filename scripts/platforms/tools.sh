# shellcheck shell=bash
# Fetches what the tests and a release need, once. It is sourced in the checkout's top folder.
export TEST_TOOLS=$PWD/target/tools
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc

# fetch FOLDER [PIP OPTION...] PACKAGE...: unpacks wheels.
fetch() {
    local folder=$TEST_TOOLS/$1
    shift
    [[ -d $folder ]] && return
    echo "Fetching $*"
    rm -rf "$folder.partial"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
        --no-deps --target "$folder.partial" "$@" && mv "$folder.partial" "$folder"
}

# fetch_conda FOLDER PACKAGE...: the same from conda-forge, for packages that can be moved.
fetch_conda() {
    local folder=$TEST_TOOLS/$1
    shift
    [[ -d $folder ]] && return
    need micromamba
    echo "Fetching $*"
    rm -rf "$folder.partial"
    micromamba create -qy -c conda-forge --no-deps -p "$folder.partial" "$@" && mv "$folder.partial" "$folder"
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

# build_std TARGET SYSROOT VERSION: from conda-forge, which has MSVC's built and the others' sources.
build_std() {
    local source=$2/src/lib/rustlib/src/rust/library libraries=$2/lib/rustlib/$1/lib name
    local create=(micromamba create -qy -c conda-forge --no-deps -p)
    if [[ $1 == *-msvc ]]; then
        "${create[@]}" "$2/msvc" "rust-std-$1=$3"
        mkdir -p "$libraries"
        cp "$2/msvc/lib/rustlib/$1/lib/"*.{rlib,rmeta} "$libraries"
        return
    fi
    [[ -d $source ]] || "${create[@]}" "$2/src" "rust-src=$3"
    RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=cuwhy \
        RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Awarnings" \
        cargo build -q --locked --release --manifest-path "$source/sysroot/Cargo.toml" \
        --target "$1" --target-dir "$2/build" --features backtrace,panic-unwind
    mkdir -p "$libraries"
    cp "$2/build/$1/release/deps/"*.{rlib,rmeta} "$libraries"
    [[ $1 == *-windows-gnu ]] || return 0
    for name in rsbegin rsend; do
        RUSTC_BOOTSTRAP=1 rustc -Awarnings --target "$1" --emit=obj -o "$libraries/$name.o" "$source/rtstartup/$name.rs"
    done
}

# add_target TARGET: makes its standard library available to cargo.
add_target() {
    local root=$TEST_TOOLS/sysroot flags=CARGO_TARGET_${1//-/_}_RUSTFLAGS
    if [[ ! -d $root/lib/rustlib/$1 ]]; then
        if [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1"; then
            return
        fi
        need micromamba
        build_std "$1" "$root" "$(rustc -V | cut -d' ' -f2)"
    fi
    export "${flags^^}=--sysroot $root"
}
