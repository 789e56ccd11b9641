# shellcheck shell=bash disable=SC2154
# Builds for the Jetsons, and installs the compilers for that. It is sourced after setup.sh.

# From conda-forge, since Debian's cross-compiler needs a newer glibc than JetPack 6 has, and no
# distribution has both versions of CUDA. Exact versions keep images the same from machine to machine.
arm_compiler=(gxx_impl_linux-aarch64=14.3.0 binutils_impl_linux-aarch64=2.45.1
  sysroot_linux-aarch64=2.28)
# nvcc 12 does not accept the newest compilers.
nvcc_host_compiler=gxx_impl_linux-64=12.4.0
# JetPack 7's own 13.0 has the defect that cmake/ActuonCuda.cmake warns of. The release that mends
# it comes from NVIDIA's wheels, since conda-forge lacks it; those for CUDA 12 have no nvcc.
declare -A nvcc_of=([jetson-orin]=12.6.85 [jetson-thor]=13.2.86)
declare -A cublas_of=([jetson-orin]=12.6.4.1 [jetson-thor]=13.1.0.3)
declare -A cudnn_of=([jetson-orin]=9.10.2.21 [jetson-thor]=9.12.0.46)

is_board() {
  [[ $1 == jetson-orin || $1 == jetson-thor ]]
}

is_native() {
  [[ $(uname -m) == aarch64 ]]
}

can_cross_compile() {
  ! is_native && [[ -n $(find_conda) ]]
}

# conda_environment NAME PACKAGE... [--headers PACKAGE...] Prints the folder that holds them. Those
# after --headers come without the libraries that they describe, which are loaded on the board.
conda_environment() {
  local conda packages=() folder
  folder=$cache/$1-$(sha256sum <<<"$*" | cut -c1-8)
  shift
  if [[ ! -e $folder/complete ]]; then
    conda=$(find_conda) || fail "micromamba, mamba or conda is needed to install $*;" \
      "or name your own compilers, as docs/jetson.md says"
    while (($# > 0)) && [[ $1 != --headers ]]; do
      packages+=("$1") && shift
    done
    say "installing ${packages[*]} in $folder"
    local options=(--quiet --yes --prefix "$folder" --override-channels --channel conda-forge)
    rm -rf "$folder"
    "$conda" create "${options[@]}" "${packages[@]}" >&2 || fail "could not install ${packages[*]}"
    if (($# > 0)); then
      "$conda" install "${options[@]}" --no-deps "${@:2}" >&2 || fail "could not install ${*:2}"
    fi
    # conda's GCC would write this folder into every program, as a place to look for libraries.
    find "$folder/lib/gcc" -name specs -exec sed -i -E 's/ %\{!static:-rpath [^}]*\}//' {} +
    touch "$folder/complete"
  fi
  echo "$folder"
}

# nvcc_from_wheels VERSION Prints the path of that nvcc.
nvcc_from_wheels() {
  local folder=$cache/nvcc-$1
  if [[ ! -e $folder/complete ]]; then
    say "installing nvcc $1 in $folder"
    rm -rf "$folder"
    run_uv pip install --quiet --no-deps --target "$folder" \
      nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime,cuda-cccl}=="$1" >&2 ||
      fail "could not install nvcc $1"
    touch "$folder/complete"
  fi
  echo "$folder/nvidia/cu${1%%.*}/bin/nvcc"
}

# add_cuda_tools PRESET Adds our nvcc and the libraries' headers to `tools`.
add_cuda_tools() {
  local folder nvcc='' packages=("$nvcc_host_compiler")
  if [[ ${nvcc_of[$1]} == 12.* ]]; then
    packages=("cuda-nvcc-impl=${nvcc_of[$1]}" "${packages[@]}")
  else
    nvcc=$(nvcc_from_wheels "${nvcc_of[$1]}") || exit
  fi
  folder=$(conda_environment "$1" "${packages[@]}" \
    --headers "libcublas-dev=${cublas_of[$1]}" "libcudnn-dev=${cudnn_of[$1]}") || exit
  tools+=(-DACTUON_NVCC="${nvcc:-$folder/bin/nvcc}"
    -DACTUON_NVCC_HOST_COMPILER="$folder/bin/x86_64-conda-linux-gnu-g++"
    -DACTUON_CUBLASLT_INCLUDE_DIR="$folder/targets/x86_64-linux/include"
    -DACTUON_CUDNN_INCLUDE_DIR="$folder/include")
}

# board_tools PRESET Sets `tools` to the options that name the compilers: the user's where they are
# named in the environment, a Jetson's own on a Jetson, and otherwise ours.
board_tools() {
  local folder
  tools=(-DACTUON_SYSROOT="${ACTUON_SYSROOT-}")
  if [[ -n ${ACTUON_CROSS_PREFIX-} ]] || is_native; then
    tools+=(-DACTUON_CROSS_PREFIX="${ACTUON_CROSS_PREFIX-}")
  else
    folder=$(conda_environment aarch64 "${arm_compiler[@]}") || exit
    tools+=(-DACTUON_CROSS_PREFIX="$folder/bin/aarch64-conda-linux-gnu-" -DACTUON_WERROR=ON)
  fi
  if [[ -n ${ACTUON_NVCC-} ]]; then
    tools+=(-DACTUON_NVCC="$ACTUON_NVCC")
  elif ! is_native; then
    add_cuda_tools "$1"
  fi
}

# configure_board PRESET [CMAKE OPTION...]
configure_board() {
  local tools launcher folder=$root/build/$1
  install_build_tools
  board_tools "$1"
  launcher=$(compiler_launcher)
  mkdir -p "$folder"
  # CMake keeps what it learnt from the first compilers that a folder saw.
  if [[ $(cat "$folder/tools.txt" 2>/dev/null) != "${tools[*]}" ]]; then
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    echo "${tools[*]}" >"$folder/tools.txt"
  fi
  cmake -S "$root" --preset "$1" --log-level=NOTICE --no-warn-unused-cli "${tools[@]}" \
    -DCMAKE_C_COMPILER_LAUNCHER="$launcher" -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" "${@:2}" \
    >"$folder/configure.log" || fail "$1 could not be configured"
}

# build_board PRESET [CMAKE OPTION...] `board_targets` may name more to build.
build_board() {
  local folder=$root/build/$1
  mkdir -p "$folder"
  (
    flock 9 && configure_board "$@" &&
      cmake --build "$folder" --target actuon_cli actuon_sdk actuon_realtime_firmware \
        ${board_targets[@]+"${board_targets[@]}"} &&
      cmake --install "$folder" >"$folder/install.log"
  ) 9>"$folder/dev.lock" >&2 || fail "the build for $1 failed"
}

# Both boards run the same code on the CPU, so the test programs are built for one.
build_boards_for_tests() (
  if ! can_cross_compile; then
    say "left out, since they need an x86-64 machine with micromamba: the Jetson builds"
    return
  fi
  # With ccache, the second board takes most of its objects from the first.
  apt_install ccache clang-14 pkgconf qemu-user
  board_targets=(actuon-conformance actuon_vgpu cpu_test)
  build_board jetson-orin -DACTUON_TESTS=ON
  board_targets=(actuon_vgpu)
  build_board jetson-thor -DACTUON_TESTS=ON
)
