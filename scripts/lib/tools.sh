# shellcheck shell=bash
# Finds or installs the tools that the scripts need. Source it, then call the need_* functions.
# Progress goes to standard error. It keeps to bash 3.2, which macOS ships.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/a2a-edge

MIN_NODE=22.19
MIN_RUST=1.95
MIN_PYTHON=3.11
# What is installed where the machine has none that will do.
NODE_VERSION=24
RUST_VERSION=1.96.0
PYTHON_VERSION=3.12
SHELLCHECK_VERSION=0.11.0
ACTIONLINT_VERSION=1.7.12
WASM_TARGET=wasm32-unknown-unknown

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# checksum < DATA
checksum() { cksum | tr ' ' -; }

# is_at_least MINIMUM COMMAND: whether the command exists and reports that version or a later one.
is_at_least() {
  local found
  found=$("$2" --version 2>/dev/null) || return 1
  [[ $found =~ ([0-9]+)\.([0-9]+) ]] || return 1
  ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= ${1%.*} * 1000 + ${1#*.}))
}

# install_once DIRECTORY PROOF COMMAND...: runs the command unless DIRECTORY/PROOF exists.
# Test files run side by side, so a second caller waits for the first.
install_once() {
  local directory=$1 proof=$1/$2 lock=$1.lock status=0
  shift 2
  [[ -e $proof && ! -L $lock ]] && return
  mkdir -p "$TOOLS"
  # A link is made atomically and names its holder, so one left by a killed process can be told apart.
  until ln -s $$ "$lock" 2>/dev/null; do
    [[ -w $TOOLS ]] || fail "Cannot write to $TOOLS. Set XDG_CACHE_HOME to a folder of yours."
    if [[ -L $lock ]] && ! kill -0 "$(readlink "$lock")" 2>/dev/null; then
      rm -rf "$directory" "$lock"
    fi
    sleep 1
  done
  if [[ ! -e $proof ]]; then
    say "Installing ${directory##*/} into $TOOLS (once)"
    rm -rf "$directory"
    "$@" >&2 || status=$?
  fi
  ((status == 0)) || rm -rf "$directory"
  rm -f "$lock"
  ((status == 0)) || fail "Could not install ${directory##*/}."
}

# from_conda PACKAGE VERSION PROGRAM ADVICE [MORE PACKAGES...]: puts conda-forge's build first on PATH.
from_conda() {
  local directory=$TOOLS/$1-$2
  [[ -e $directory/bin/$3 ]] || has micromamba || fail "$4 Or install micromamba, and this script will fetch it."
  install_once "$directory" "bin/$3" \
    micromamba create --quiet --yes --prefix "$directory" --override-channels --channel conda-forge "$1=$2" "${@:5}"
  export PATH=$directory/bin:$PATH
}

# from_cargo CRATE VERSION PROGRAM [FLAGS...]: puts the crate's program first on PATH.
from_cargo() {
  local directory=$TOOLS/$1-$2
  # A debug build takes a fraction of the time, and these tools only run for a moment.
  # Its own target folder lets it build beside the Worker.
  install_once "$directory" "bin/$3" cargo install "$1" --version "$2" --bin "$3" "${@:4}" --quiet --debug --locked \
    --config profile.dev.debug=false --config profile.dev.incremental=false \
    --root "$directory" --target-dir "$directory/target"
  rm -rf "$directory/target"
  export PATH=$directory/bin:$PATH
}

need_node() {
  is_at_least "$MIN_NODE" node ||
    from_conda nodejs "$NODE_VERSION" node "Install Node.js $MIN_NODE or later (https://nodejs.org)."
}

# need_packages DIRECTORY: installs the npm packages in its lock file.
need_packages() {
  need_node
  local stamp=$1/node_modules/.installed wanted
  wanted=$(checksum <"$1/package-lock.json")
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "Installing the npm packages of $1/package.json"
  # Not `npm ci`: that empties node_modules first, and wrangler may be running this from there.
  # No package here needs its install script, and our own `prepare` would build the Worker.
  (cd "$1" && npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund >&2)
  echo "$wanted" >"$stamp"
}

# a2a_edge COMMAND ARGUMENTS...: becomes the package's command, with this checkout as its project.
a2a_edge() {
  need_packages "$ROOT"
  cd "$ROOT" || exit
  A2A_EDGE_PREFIX=scripts/ exec node package/cli.js "$@"
}

has_wasm_target() { [[ -d $(rustc --print sysroot)/lib/rustlib/$WASM_TARGET ]]; }

need_rust() {
  if is_at_least "$MIN_RUST" rustc; then
    has_wasm_target && return
    # Once conda-forge's Rust is here, rustup has already failed: do not wait for it again.
    if has rustup && [[ ! -d $TOOLS/rust-$RUST_VERSION ]]; then
      say "Adding Rust's $WASM_TARGET target"
      rustup target add "$WASM_TARGET" >&2 && has_wasm_target && return
    fi
  fi
  from_conda rust "$RUST_VERSION" cargo \
    "Install Rust $MIN_RUST or later with the $WASM_TARGET target (https://rustup.rs)." \
    "rust-std-$WASM_TARGET=$RUST_VERSION"
}

# Rust links its build scripts and macros with this.
need_linker() {
  has cc || need_debian "a C compiler, for its linker" gcc libc6-dev
}

need_wasm_bindgen() {
  need_rust
  need_linker
  # The program must be the very version of the library that the Worker links.
  local bindgen
  bindgen=$(awk -F'"' '$0 == "name = \"wasm-bindgen\"" { getline; print $2 }' "$ROOT/Cargo.lock")
  # Its default feature is TLS, for a test runner that we do not use.
  from_cargo wasm-bindgen-cli "$bindgen" wasm-bindgen --no-default-features
}

need_rust_linters() {
  need_rust
  { cargo clippy --version && rustfmt --version; } >/dev/null 2>&1 ||
    rustup component add clippy rustfmt >&2 || fail "Install Rust's clippy and rustfmt."
}

need_shellcheck() {
  is_at_least 0.9 shellcheck || from_conda shellcheck "$SHELLCHECK_VERSION" shellcheck "Install ShellCheck 0.9 or later."
}

need_actionlint() {
  is_at_least 1.7 actionlint || from_conda actionlint "$ACTIONLINT_VERSION" actionlint "Install actionlint 1.7 or later."
}

need_prometheus() {
  has promtool || need_debian "Prometheus, with promtool" prometheus
}

need_chromium() {
  has chromium-headless-shell || has chromium ||
    need_debian "Chromium, on PATH as 'chromium-headless-shell' or 'chromium'" chromium-headless-shell
}

need_firefox() {
  has firefox-esr || has firefox || need_debian "Firefox, on PATH as 'firefox-esr' or 'firefox'" firefox-esr
}

# need_debian WHAT PACKAGES...: installs them where this is root on Debian, and else says what to install.
need_debian() {
  { has apt-get && ((EUID == 0)); } || fail "Install $1. On Debian: sudo apt-get install ${*:2}"
  say "Installing Debian's ${*:2}"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${@:2}" >&2
}

need_python() {
  is_at_least "$MIN_PYTHON" python3 && python3 -c 'import ensurepip' 2>/dev/null && return
  from_conda python "$PYTHON_VERSION" python3 "Install Python $MIN_PYTHON or later, with its venv module."
}
