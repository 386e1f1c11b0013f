# Set-up that the scripts share. Each step does nothing when its work is already done.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.venv
build=$root/build/dev
export PATH=$venv/bin:$PATH:/usr/local/cuda/bin
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

die() {
  echo "$0: $*" >&2
  exit 1
}

has_gpu() { nvidia-smi -L &>/dev/null; }

install_system_packages() {
  command -v dpkg-query >/dev/null || die "this needs Debian or Ubuntu; docs/install.md covers other systems"
  local package missing=() sudo=()
  for package in g++ cmake ninja-build libhwy-dev python3-dev python3-venv ca-certificates "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs into .venv what the package needs to build and run, and the groups named from pyproject.toml.
install_python_packages() {
  /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "this needs Debian 12 or Ubuntu 24.04, or later; docs/install.md covers other systems"
  local wanted installed=$venv/installed.txt
  wanted=$(/usr/bin/python3 "$root/scripts/lib/requirements.py" "$@")
  [[ -f $installed ]] || /usr/bin/python3 -m venv "$venv"
  touch "$installed"
  grep -qvxFf "$installed" <<<"$wanted" || return 0
  echo "Installing Python packages into $venv"
  python -m pip install --quiet --no-compile --requirement /dev/stdin <<<"$wanted"
  echo "$wanted" >>"$installed"
}

# Also makes the package in the build folder the one that .venv imports.
configure_with_python() {
  cmake -S "$root" --preset dev -DSAMEBITS_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" "$@"
  echo "$build/python" >"$(python -c 'import site; print(site.getsitepackages()[0])')/samebits.pth"
}
