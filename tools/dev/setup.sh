# shellcheck shell=bash disable=SC2034
# Installs what ./dev needs, and only what is missing. It is sourced, with `root` and `build` set.

venv=${root:?}/.venv
cache=${XDG_CACHE_HOME:-$HOME/.cache}/actuon

say() {
  echo "dev: $*" >&2
}

fail() {
  say "$@"
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    has sudo && sudo "$@"
  fi
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# apt_install PACKAGE... Installs those that it can and names the rest. The caller decides whether
# it can do without them.
apt_install() {
  local package missing=() offered=() not_offered=${build:?}/not-offered-by-apt.txt
  has apt-get || return 0
  for package; do
    if ! is_installed "$package" && ! grep -qsxF "$package" "$not_offered"; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  say "installing ${missing[*]}"
  if ! as_root apt-get update -qq >&2; then
    say "could not install them; as root, run: apt-get install ${missing[*]}"
    return 0
  fi
  for package in "${missing[@]}"; do
    if [[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ [0-9] ]]; then
      offered+=("$package")
    else
      say "this distribution does not offer $package"
      mkdir -p "$build" && echo "$package" >>"$not_offered"
    fi
  done
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${offered[@]}" >&2 </dev/null
}

install_build_tools() {
  # CMake fetches any of these libraries that is still missing.
  local tool packages=(ca-certificates doctest-dev flatbuffers-compiler libcli11-dev
    libflatbuffers-dev libtomlplusplus-dev libxxhash-dev nlohmann-json3-dev)
  has "${CXX:-c++}" || packages+=(g++)
  has cmake || packages+=(cmake)
  has ninja || packages+=(ninja-build)
  apt_install "${packages[@]}"
  for tool in "${CXX:-c++}" cmake ninja; do
    has "$tool" || fail "$tool is needed, and could not be installed"
  done
}

# Sets `clang_format` and `clang_tidy`. Their verdicts change between releases, so 14 is preferred.
install_clang_tools() {
  clang_format=clang-format-14 clang_tidy=clang-tidy-14
  has $clang_format && has $clang_tidy && return
  apt_install $clang_format $clang_tidy
  has $clang_format && has $clang_tidy && return

  say "LLVM 14 is not available; another release may find faults that 14 does not"
  clang_format=clang-format clang_tidy=clang-tidy
  has $clang_format && has $clang_tidy && return
  apt_install $clang_format $clang_tidy
  has $clang_format && has $clang_tidy && return
  fail "clang-format and clang-tidy are needed, and could not be installed"
}

# The tests of `actuon report` drive this.
install_browser() {
  has chromium && has chromedriver && return
  apt_install chromium chromium-driver || true
  has chromium && has chromedriver && return
  say "left out, since Chromium could not be installed: the report's tests in a browser"
}

# LeRobot needs Python 3.12, and the NumPy that it pins has no wheels after 3.13.
suits_lerobot() {
  "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 12), (3, 13)])' 2>/dev/null
}

# Prints a suitable interpreter, or else the version for uv to download.
find_python() {
  local python versions=${PYENV_ROOT:-$HOME/.pyenv}/versions
  for python in python3.12 "$versions"/3.12*/bin/python python3.13 "$versions"/3.13*/bin/python \
    python3; do
    if suits_lerobot "$python"; then
      "$python" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo 3.12
}

# Prints a Python 3.10, as JetPack 6 has, with which pip can build the package.
find_oldest_python() {
  local python
  for python in python3.10 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.10*/bin/python \
    "$cache"/python-3.10/{,*/}bin/python3.10; do
    "$python" 2>/dev/null <<'END' && return
import ensurepip, os, sys, sysconfig
assert sys.version_info[:2] == (3, 10)
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sys.executable)
END
  done
  return 1
}

install_oldest_python() {
  local conda folder=$cache/python-3.10
  find_oldest_python >/dev/null && return
  say "installing Python 3.10 in $folder"
  rm -rf "$folder"
  if conda=$(find_conda); then
    "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      python=3.10 >&2 && return
  fi
  run_uv python install --quiet --no-bin --install-dir "$folder" 3.10 >&2 ||
    say "left out, since Python 3.10 could not be installed: the tests of pip install"
}

# Prints the first of conda's three installers that is there.
find_conda() {
  type -P micromamba || type -P mamba || type -P conda
}

# Prints an interpreter that reads TOML, as Python does from 3.11.
image_python() {
  local python
  for python in python3 "$venv/bin/python" python3.11 "$(find_python)"; do
    if "$python" -c 'import tomllib' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  install_venv >&2
  echo "$venv/bin/python"
}

# Sets `uv`. A copy that we install stays in the cache, outside the user's PATH.
install_uv() {
  for uv in uv "$cache/uv/bin/uv"; do
    "$uv" --version &>/dev/null && return
  done
  say "installing uv in $cache/uv"
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
  python3 -m venv --clear "$cache/uv" || fail "uv, or python3 with its venv module, is needed"
  "$cache/uv/bin/python" -m pip install --quiet uv >&2
}

run_uv() {
  local uv
  install_uv
  # pip trusts the system's certificates, and so must uv, to work behind the same proxies.
  UV_SYSTEM_CERTS=true UV_HTTP_TIMEOUT=${UV_HTTP_TIMEOUT:-180} "$uv" "$@"
}

# The extension modules compile against these, and Debian packages them apart.
install_python_headers() {
  local folder
  folder=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  [[ -f $folder/Python.h ]] || apt_install "$(basename "$folder")-dev"
  [[ -f $folder/Python.h ]] || fail "Python's headers are needed, and $folder has none"
}

# The path is part of it, since an editable install points into the checkout.
venv_stamp() {
  sha256sum "$root/pyproject.toml" "$root/tools/lerobot_policy_actuon/pyproject.toml"
}

venv_is_current() {
  [[ -x $venv/bin/python && $(cat "$venv/actuon.stamp" 2>/dev/null) == "$(venv_stamp)" ]]
}

install_venv() {
  venv_is_current && return
  if [[ ! -e $venv ]]; then
    run_uv venv --quiet --python "$(find_python)" "$venv"
  fi
  suits_lerobot "$venv/bin/python" || fail "$venv has no Python 3.12 or 3.13; remove it and retry"
  install_python_headers

  say "installing the Python packages in $venv; with PyTorch they take several GB"
  # CMake is off here because the host build writes the extension modules beside the sources.
  run_uv pip install --python "$venv/bin/python" --compile-bytecode --editable "${root}[dev]" \
    --overrides "$root/tools/dev/overrides.txt" \
    --config-settings wheel.cmake=false --config-settings editable.mode=inplace
  run_uv pip install --python "$venv/bin/python" --no-deps \
    --editable "$root/tools/lerobot_policy_actuon"
  venv_stamp >"$venv/actuon.stamp"
}
