#!/bin/sh
# Checks and times Actuon on this machine's first CUDA device. README.md is the manual.
set -u

usage="usage: run.sh [OUTPUT_DIR]   (default: results)"
case $#:${1-} in
  1:-h | 1:--help) echo "$usage" && exit 0 ;;
  0: | 1:[!-]*) ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac

kit=$(dirname "$(realpath "$0")")
output=${1:-results}
iterations=${ACTUON_KIT_ITERATIONS:-200}
stage_limit_s=${ACTUON_KIT_STAGE_LIMIT_S:-600}

mkdir -p "$output" || exit 1
rm -f "$output/results.json"
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM

passed=true
separator=

# stage NAME COMMAND... Records the command's JSON and exit status, and returns that status.
stage() {
  name=$1
  shift
  timeout --foreground --kill-after=10 "$stage_limit_s" "$@" \
    >"$scratch/result" 2>"$output/$name.log"
  status=$?
  # After a crash or a timeout the output may be cut short.
  if [ $status -gt 1 ] || [ ! -s "$scratch/result" ]; then
    echo null >"$scratch/result"
  fi
  printf '%s\n"%s": {"exit_status": %d, "result": %s}' \
    "$separator" "$name" $status "$(cat "$scratch/result")" >>"$scratch/stages"
  separator=,
  if [ $status -eq 0 ]; then
    echo "$name: passed"
  else
    passed=false
    echo "$name: FAILED with exit status $status"
    tail -n 5 "$output/$name.log" | sed 's/^/    /'
  fi
  return $status
}

# verify_and_bench NAME BUNDLE
verify_and_bench() {
  stage "$1-verify" "$kit/bin/actuon" verify "$2" --backend cuda --json
  stage "$1-bench" "$kit/bin/actuon" bench "$2" --backend cuda --json --iterations "$iterations"
}

stage conformance "$kit/bin/actuon-conformance" --backend cuda --json
verify_and_bench demo "$kit/demo.actuon"
for skeleton in "$kit"/skeletons/*.skeleton; do
  case_name=$(basename "$skeleton" .skeleton)
  if stage "$case_name-fill" "$kit/bin/actuon-kit" fill "$skeleton" "$scratch/filled.actuon"; then
    verify_and_bench "$case_name" "$scratch/filled.actuon"
  fi
done

device=$(grep -o '"device": *"[^"][^"]*"' "$scratch/stages" | head -n 1)
printf '{\n%s,\n"passed": %s,\n"stages": {%s\n}}\n' \
  "${device:-\"device\": null}" $passed "$(cat "$scratch/stages")" >"$output/results.json" || exit 1
echo "wrote $output/results.json"
$passed
