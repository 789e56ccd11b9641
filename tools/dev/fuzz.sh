# shellcheck shell=bash disable=SC2154
# Builds and runs the fuzzers of docs/fuzzing.md. It is sourced after setup.sh.

fuzz_build=$root/build/fuzz
fuzz_targets=(bundle episode recording settings tokenizer)
# Each takes a few seconds.
declare -A fuzz_runs_of=([bundle]=12000 [episode]=60000 [recording]=10000 [settings]=40000
  [tokenizer]=60000)

help_fuzz() {
  cat <<'END'
usage: ./dev fuzz [--target NAME] [--minutes N]

Builds the fuzzers in build/fuzz with Clang 14, under AddressSanitizer and UBSan. By default each
makes a fixed number of runs from a fixed seed. An input that finds a bug is saved and named.

  --target NAME  bundle, episode, recording, settings or tokenizer; repeatable (default: all)
  --minutes N    explore for so long with each, and keep its corpus for the next time

example:
  ./dev fuzz --target bundle --minutes 20
END
}

# build_fuzzers NAME...
build_fuzzers() {
  install_build_tools
  apt_install clang-14 libclang-rt-14-dev llvm-14
  has clang++-14 || fail "clang++-14 is needed, and could not be installed"
  mkdir -p "$fuzz_build"
  (
    # With no build type, the libraries' assertions stay on.
    flock 9 && cmake -S "$root" -B "$fuzz_build" -GNinja --log-level=NOTICE \
      -DCMAKE_C_COMPILER=clang-14 -DCMAKE_CXX_COMPILER=clang++-14 -DCMAKE_CXX_FLAGS=-O1 \
      -DCMAKE_CXX_COMPILER_LAUNCHER="$(compiler_launcher)" -DACTUON_FUZZ=ON -DACTUON_TESTS=ON \
      -DACTUON_CUDA=OFF -DACTUON_MIMALLOC=OFF >"$fuzz_build/configure.log" &&
      cmake --build "$fuzz_build" --target "${@/#/fuzz_}"
  ) 9>"$fuzz_build/dev.lock" >&2 || fail "the fuzzers could not be built"
}

# run_fuzzer NAME MINUTES With 0 minutes it starts afresh, and makes its fixed runs.
run_fuzzer() {
  local corpus=$fuzz_build/corpus/$1 log=$fuzz_build/$1.log limits=(-max_total_time=$(($2 * 60)))
  local findings=("$root/tests/fuzz/findings/$1")
  if (($2 == 0)); then
    corpus=$corpus-seeded limits=(-seed=1 -runs="${fuzz_runs_of[$1]}")
    rm -rf "$corpus"
  fi
  [[ -d ${findings[0]} ]] || findings=()
  mkdir -p "$corpus"
  if ACTUON_FUZZ_SEEDS=$corpus UBSAN_OPTIONS=print_stacktrace=1 "$fuzz_build/bin/fuzz_$1" \
    "${limits[@]}" -max_len=16384 -timeout=60 -artifact_prefix="$fuzz_build/$1-" \
    "$corpus" "${findings[@]}" &>"$log"; then
    tail -n 1 "$log" >&2
  else
    grep -v '^#[0-9]' "$log" >&2
    return 1
  fi
}

command_fuzz() {
  local target targets=() minutes=0
  while (($# > 0)); do
    case $1 in
      --target)
        [[ -n ${2-} && -n ${fuzz_runs_of[$2]-} ]] ||
          wrong_call "fuzz: --target: expected one of ${fuzz_targets[*]}, got '${2-}'"
        targets+=("$2")
        ;;
      --minutes)
        [[ ${2-} =~ ^[1-9][0-9]{0,5}$ ]] ||
          wrong_call "fuzz: --minutes: expected a whole number from 1, got '${2-}'"
        minutes=$2
        ;;
      *) wrong_call "fuzz: expected --target or --minutes, got '$1'" ;;
    esac
    shift 2
  done
  ((${#targets[@]} > 0)) || targets=("${fuzz_targets[@]}")

  build_fuzzers "${targets[@]}"
  for target in "${targets[@]}"; do
    check "fuzz-$target" run_fuzzer "$target" "$minutes"
  done
  report_checks
}
