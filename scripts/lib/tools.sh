# shellcheck shell=bash
# Finds or installs tools. What it installs, and what cargo builds, goes to one cache outside the checkout.
# Sourced from the project's root.

cache=${STALLSCOPE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stallscope}
wasm=wasm32-unknown-unknown
bindgen_version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/^version = "\(.*\)"$/\1/p;}' Cargo.lock)
bindgen_root=$cache/wasm-bindgen-$bindgen_version
mkdir -p "$cache"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
# Tools whose version matters go before the machine's, and the others after.
PATH=$cache/toolchain/bin:$bindgen_root/bin:$cache/bin:$PATH
export PATH=$PATH:$cache/bundler/bin:$HOME/.cargo/bin

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# conda FOLDER PACKAGE...
conda() {
  local folder=$1
  shift
  echo "Installing $* from conda-forge" >&2
  micromamba create --yes --quiet --prefix "$cache/$folder" --override-channels --channel conda-forge "$@" >&2
}

# system DEBIAN_PACKAGES HOMEBREW_ARGUMENTS
system() {
  local as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  # shellcheck disable=SC2086
  if has apt-get; then
    echo "Installing $1 with apt-get" >&2
    $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes $1 >/dev/null
  elif has brew; then
    brew install $2
  else
    fail "install $1, then run this again"
  fi
}

# need PROGRAM CONDA_PACKAGE DEBIAN_PACKAGES HOMEBREW_ARGUMENTS
need() {
  PATH=$PATH:$cache/$1/bin
  has "$1" && return
  if has micromamba; then conda "$1" "$2"; else system "$3" "$4"; fi
}

need_node() {
  PATH=$cache/node/bin:$PATH
  is_recent_node && return
  if has micromamba; then conda node 'nodejs=22'; else system 'nodejs npm' node; fi
  hash -r
  is_recent_node || fail "Node.js 20 or later is needed: see https://nodejs.org"
}

is_recent_node() { has node && node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)'; }

has_wasm_target() { has rustc && [ -d "$(rustc --print target-libdir --target $wasm)" ]; }

need_rust() {
  has_wasm_target && return
  # Without a network rustup hangs, and macOS has no `timeout`.
  local seconds=600
  has micromamba && seconds=45
  has rustup && perl -e 'alarm shift; exec @ARGV' $seconds rustup target add $wasm && has_wasm_target && return
  has micromamba || fail "Rust with the $wasm target is needed. Install rustup (https://rustup.rs) or micromamba."
  conda toolchain rust=1.96.0 rust-std-$wasm=1.96.0
  hash -r
}

# SQLite is C, and Apple's clang cannot build it for the browser.
find_clang() {
  local clang archiver
  for clang in "$(command -v clang)" "$cache/clang/bin/clang" {/opt/homebrew,/usr/local}/opt/llvm/bin/clang; do
    [[ $("$clang" --print-targets 2>/dev/null) == *wasm32* ]] || continue
    archiver=$(PATH=$(dirname "$clang"):$PATH command -v llvm-ar || "$clang" -print-prog-name=llvm-ar)
    [ -x "$archiver" ] || continue
    export CC_wasm32_unknown_unknown=$clang AR_wasm32_unknown_unknown=$archiver
    return
  done
  return 1
}

need_clang() {
  find_clang && return
  if has micromamba; then conda clang clang=21 llvm-tools=21; else system 'clang llvm' llvm; fi
  find_clang || fail "a clang that builds for wasm32, and llvm-ar, are needed"
}

# Both tools run for seconds only, so they are built for a short wait rather than for speed.
cargo_install() { CARGO_TARGET_DIR=$cache/tools-target CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo install "$@"; }

has_bindgen() { [ "$(wasm-bindgen --version 2>/dev/null)" = "wasm-bindgen $bindgen_version" ]; }

# Its makers publish a build of each release, as Trunk would fetch it.
download_bindgen() {
  local platform
  case "$(uname -sm)" in
    "Linux x86_64") platform=x86_64-unknown-linux-musl ;;
    "Linux aarch64") platform=aarch64-unknown-linux-gnu ;;
    "Darwin x86_64") platform=x86_64-apple-darwin ;;
    "Darwin arm64") platform=aarch64-apple-darwin ;;
    *) return 1 ;;
  esac
  local name=wasm-bindgen-$bindgen_version-$platform
  local releases=${WASM_BINDGEN_RELEASES:-https://github.com/wasm-bindgen/wasm-bindgen/releases/download}
  mkdir -p "$bindgen_root/bin"
  curl --fail --silent --location --connect-timeout 5 --max-time 120 "$releases/$bindgen_version/$name.tar.gz" |
    tar -xzf - -C "$bindgen_root/bin" --strip-components=1 "$name/wasm-bindgen" 2>/dev/null
}

# The manifest is not in the checkout, where `cargo install --git` would take it for a second program.
write_bindgen_crate() {
  mkdir -p "$bindgen_root/crate/src"
  cp scripts/lib/bindgen.rs "$bindgen_root/crate/src/main.rs"
  cat >"$bindgen_root/crate/Cargo.toml" <<END
[package]
name = "bindgen"
version = "$bindgen_version"
edition = "2024"

[[bin]]
name = "wasm-bindgen"
path = "src/main.rs"

[dependencies]
wasm-bindgen-cli-support = "=$bindgen_version"

[workspace]
END
}

need_bindgen() {
  has_bindgen && return
  download_bindgen && hash -r && has_bindgen && return
  echo "Building wasm-bindgen, since no prebuilt one could be had" >&2
  write_bindgen_crate
  cargo_install --force --path "$bindgen_root/crate" --root "$bindgen_root"
}

need_build_tools() {
  need_packages
  need zstd zstd zstd zstd
  need_rust
  need_clang
  if has micromamba && ! { has trunk && has wasm-opt; }; then conda bundler trunk=0.21.14 binaryen=121; fi
  has trunk || cargo_install trunk --version 0.21.14 --locked --root "$cache"
  need_bindgen
  rm -rf "$cache/tools-target"
  hash -r
}

need_packages() {
  need_node
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
}

# need_browser VARIABLE DEBIAN_PACKAGE HOMEBREW_CASK PROGRAM...: exports the path of the first program that exists.
need_browser() {
  local variable=$1 debian=$2 cask=$3 attempt program
  shift 3
  for attempt in find install; do
    [ $attempt = find ] || system "$debian" "--cask $cask"
    for program in "${!variable:-}" "$@"; do
      has "$program" && export "$variable=$(command -v "$program")" && return
    done
  done
  fail "set $variable to the browser's program"
}

need_chromium() {
  need_browser CHROMIUM chromium google-chrome google-chrome chromium chromium-browser \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" /Applications/Chromium.app/Contents/MacOS/Chromium
}

need_firefox() {
  need_browser FIREFOX firefox-esr firefox firefox-esr firefox /Applications/Firefox.app/Contents/MacOS/firefox
}
