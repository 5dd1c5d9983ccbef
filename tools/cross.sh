# shellcheck shell=bash
# What tools/aarch64 and tools/lint-macos share: Rust's standard library for a foreign target.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target_folder=${CARGO_TARGET_DIR:-$root/target}
cross=$target_folder/cross

# Sets one of Cargo's per-target variables.
configure_target() {
  local target=${1^^}
  export "CARGO_TARGET_${target//-/_}_$2=$3"
}

# Lets Cargo build for a target. Where rustup cannot add it, its library is built from conda-forge's copy of the source.
use_target() {
  local target=$1 profile=$2 sysroot=$cross/rust
  local libraries=$sysroot/lib/rustlib/$target/lib
  if [[ ! -d $libraries ]]; then
    if [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target" 2>/dev/null; then
      return
    fi
    local source=$cross/rust-src version
    version=$(rustc --version | cut -d' ' -f2)
    [[ -d $source ]] || micromamba create -q -y -p "$source" -c conda-forge --no-deps "rust-src=$version" >&2
    RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Cdebuginfo=0 --cap-lints=allow" \
      cargo build -q --manifest-path "$source/lib/rustlib/src/rust/library/sysroot/Cargo.toml" \
      --target "$target" --profile "$profile" --features backtrace,panic-unwind --target-dir "$cross/std"
    mkdir -p "$libraries.partial"
    cp "$cross/std/$target/${profile/dev/debug}"/deps/*.rlib "$libraries.partial"
    mv "$libraries.partial" "$libraries"
  fi
  configure_target "$target" RUSTFLAGS "--sysroot=$sysroot -Cforce-frame-pointers=yes"
}
