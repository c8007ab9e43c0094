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

# add_target TARGET: makes its standard library available to cargo.
add_target() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1"
}
