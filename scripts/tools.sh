# shellcheck shell=bash
# Installs tools on an x86-64 Debian host; the other scripts source it.
# Each function returns at once if its tool is there. All but Debian's packages go in $tools.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/unwind-tools
mkdir -p "$tools"

# debian PACKAGE...
debian() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get -qq update
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install -y --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

# foreign_debian FOLDER ARCHITECTURE PACKAGE...: unpacks packages for another machine in $tools/FOLDER.
foreign_debian() { once "$1" unpack_foreign_packages "$@"; }

unpack_foreign_packages() (
    root=$tools/$1
    shift
    apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State::lists=$root/apt"
        -o "Dir::Cache=$root/apt" -o Dir::State::status=/dev/null -o APT::Sandbox::User=root)
    mkdir -p "$root/apt/partial"
    cd "$root/apt"
    "${apt[@]}" update
    "${apt[@]}" download "${@:2}"
    for package in *.deb; do dpkg-deb --extract "$package" "$root"; done
    rm -r "$root/apt"
)

# Debian's package can conflict with other parts of qemu that are installed, so it is only unpacked.
unpack_qemu_system() (
    mkdir -p "$tools/qemu/packages"
    cd "$tools/qemu/packages"
    apt-get -s install --no-install-recommends qemu-system-arm | awk '/^Inst/ { print $2 }' |
        xargs apt-get -qq -o APT::Sandbox::User=root download qemu-system-arm
    for package in *.deb; do dpkg-deb --extract "$package" ..; done
    rm -r "$tools/qemu/packages"
)

# qemu_system arm|aarch64 OPTION...: a machine with no network, which runs for at most $LIMIT seconds.
qemu_system() {
    LD_LIBRARY_PATH=$tools/qemu/usr/lib/x86_64-linux-gnu:$tools/qemu/lib/x86_64-linux-gnu \
        timeout "${LIMIT:-120}" "$tools/qemu/usr/bin/qemu-system-$1" -L "$tools/qemu/usr/share/qemu" \
        -accel tcg -nic none -display none -monitor none -no-reboot "${@:2}" </dev/null
}

# once NAME COMMAND...: runs the command unless it has succeeded before.
once() {
    local mark=$tools/$1.done
    shift
    [[ -e $mark ]] || { "$@"; touch "$mark"; }
}

# conda FOLDER PACKAGE...: installs packages of conda-forge in $tools/FOLDER.
conda() { once "$1" create_conda_environment "$@"; }

create_conda_environment() {
    command -v micromamba >/dev/null || { echo "install micromamba, to get ${*:2}" >&2; return 1; }
    rm -rf "${tools:?}/$1"
    MAMBA_ROOT_PREFIX=$tools/mamba micromamba create -qy -p "$tools/$1" \
        --override-channels -c conda-forge "${@:2}"
}

# Puts cargo-fuzz on the PATH. It only starts other programs, so it needs no optimising.
cargo_fuzz() {
    PATH=$PATH:$tools/cargo/bin
    command -v cargo-fuzz >/dev/null ||
        cargo install -q --debug --locked --root "$tools/cargo" cargo-fuzz@0.13.2
}

# Puts cargo-semver-checks on the PATH. Its own manifest optimises every dependency even in a debug
# build, which would take far longer than all its runs here.
cargo_semver_checks() {
    PATH=$tools/cargo/bin:$PATH
    once cargo-semver-checks-0.51.0 cargo install -q --debug --locked --root "$tools/cargo" \
        --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false cargo-semver-checks@0.51.0
}
