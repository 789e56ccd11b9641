#!/bin/sh
# Checks and times Actuon on this machine's first CUDA device. README.md is the manual.
set -u

default_parts="kernels fp32 bf16 fp16 diffusion small sanitizer"
# These take as long again, so they run only when they are asked for.
vla_parts="smolvla multi_task_dit pi0 pi05 xvla"
# These run only when each is named.
large_parts="evo1 groot vla_jepa eo1 molmoact2 pi0_fast wall_x fastwam lingbot_va"
all_parts="$default_parts $vla_parts $large_parts"
usage="usage: run.sh [--part PART]... [OUTPUT_DIR]   (default: results)
parts: $default_parts, which run by default;
       $vla_parts, or vla for those five;
       $large_parts

Checks and times Actuon on this machine's first CUDA device.

example:
  gpu-kit/run.sh --part bf16 bf16-run"

wrong_call() {
  printf '%s\n%s\n' "$1" "$usage" >&2
  exit 2
}

parts=
output=
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) echo "$usage" && exit 0 ;;
    --part)
      known=false
      for part in $all_parts vla; do
        [ "$part" != "${2-}" ] || known=true
      done
      $known || wrong_call "--part: expected one of $all_parts vla, got '${2-}'"
      if [ "$2" = vla ]; then
        parts="$parts $vla_parts"
      else
        parts="$parts $2"
      fi
      shift
      ;;
    -* | "") wrong_call "unknown option: '$1'" ;;
    *)
      [ -z "$output" ] || wrong_call "expected one OUTPUT_DIR, got '$output' and '$1'"
      output=$1
      ;;
  esac
  shift
done

kit=$(dirname "$(realpath "$0")")
output=${output:-results}
iterations=${ACTUON_KIT_ITERATIONS:-200}
stage_limit_s=${ACTUON_KIT_STAGE_LIMIT_S-}
part_limit_s=${ACTUON_KIT_PART_LIMIT_S-}
case $part_limit_s in
  0* | *[!0-9]*) wrong_call "ACTUON_KIT_PART_LIMIT_S: expected whole seconds, got '$part_limit_s'" ;;
esac

mkdir -p "$output" || exit 1
rm -f "$output/results.json" "$output/summary.md"
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM
export TMPDIR="$scratch"

# shellcheck source=tools/kit/stages.sh
. "$kit/stages.sh"
# shellcheck source=tools/kit/parts.sh
. "$kit/parts.sh"

prepare
for part in $all_parts; do
  case "${parts:- $default_parts} " in
    *" $part "*) run_part "$part" ;;
  esac
done
[ -n "$parts" ] || echo "--part vla qualifies the policies that read text, which this run left out"
conclude
