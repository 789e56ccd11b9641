# shellcheck shell=sh disable=SC2154
# What each part runs. run.sh sources it.

python=${ACTUON_KIT_PYTHON:-python3}
size=${ACTUON_KIT_CASE:-standard}
bin=$scratch/bin
jobs=$(least "$(nproc)" 8)
# After its --seconds, actuon-conformance may take twenty more to stop its workers.
winding_up_s=23
# What tuning leaves for the stages that use its plan.
after_tuning_s=60
# With less than this to spare, a policy other than ACT is not tuned.
least_tuning_s=60
python_state=untried

has_python() {
  command -v "$python" >/dev/null
}

prepare() {
  mkdir "$bin"
  for program in actuon actuon-conformance actuon-kit actuon-probe actuon-qualify; do
    if [ -f "$kit/bin/$program.pieces" ]; then
      (cd "$kit/bin" && xargs gzip -dc <"$program.pieces")
    else
      cat "$kit/bin/$program"
    fi >"$bin/$program" && chmod +x "$bin/$program"
  done
  # A server's only cuBLASLt and cuDNN are often those in PyTorch's wheels.
  if has_python && folders=$(timeout 20 "$python" "$kit/python/find_libraries.py"); then
    [ -z "$folders" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folders"
  fi
  stage machine 60 "$bin/actuon-qualify" machine
  cat "$scratch/result"
}

# The seconds of the default parts add up to 25 minutes, and so do those of `vla`.
run_part() {
  case $1 in
    kernels) allot 220 && check_kernels ;;
    fp32) allot 230 && qualify_type "$1" ;;
    bf16 | fp16) allot 280 && qualify_type "$1" ;;
    # Eager PyTorch takes most of a second for each chunk of diffusion.
    diffusion) allot 240 && qualify_policies fp32 20 diffusion ;;
    small) allot 150 && qualify_policies fp32 4 vqbet tdmpc gaussian_actor ;;
    sanitizer) allot 100 && sanitize ;;
    smolvla | multi_task_dit) allot 300 && qualify_policies bf16 10 "$1" ;;
    *) allot 450 && qualify_policies bf16 10 "$1" ;;
  esac
}

# conformance NAME SECONDS OPTION...
conformance() {
  suite=$1
  suite_s=$(limit_of "$2")
  shift 2
  # `timeout` also takes fractions and suffixes, and 0 for no limit.
  case $suite_s in
    0 | *[!0-9-]*) cases_s=1000000 ;;
    *) cases_s=$(least 1000000 $((suite_s > winding_up_s ? suite_s - winding_up_s : 1))) ;;
  esac
  stage "$suite" "$suite_s" "$bin/actuon-conformance" --backend cuda --json \
    --jobs "$jobs" --seconds "$cases_s" "$@"
}

# verify_and_bench NAME BUNDLE
verify_and_bench() {
  stage "$1-verify" 120 "$bin/actuon" verify "$2" --backend cuda --json
  stage "$1-bench" 120 "$bin/actuon" bench "$2" --backend cuda --json --iterations "$iterations"
}

# check_library PROVIDER SECONDS. Apart from our kernels, whose results its crash would take along.
check_library() {
  if conformance "conformance-$1" "$2" --candidate "$1/" &&
    ! grep -q "\"candidate\": \"$1/" "$scratch/result"; then
    skip "$1" "it is absent, or offered no candidate for any conformance case"
  fi
}

check_kernels() {
  stage tensor-cores 30 "$bin/actuon-probe"
  verify_and_bench demo "$kit/demo.actuon"
  for skeleton in "$kit"/skeletons/*.skeleton; do
    case_name=$(basename "$skeleton" .skeleton)
    if stage "$case_name-fill" 120 "$bin/actuon-kit" fill "$skeleton" "$scratch/filled.actuon"; then
      verify_and_bench "$case_name" "$scratch/filled.actuon"
    else
      skip "$case_name-verify" "it needs the bundle of $case_name-fill"
      skip "$case_name-bench" "it needs the bundle of $case_name-fill"
    fi
  done
  rm -f "$scratch/filled.actuon"
  conformance conformance $(($(seconds_left) * 3 / 4)) --no-libraries
  check_library cublaslt $(($(seconds_left) / 2))
  check_library cudnn "$(seconds_left)"
}

# Prints why compute-sanitizer cannot be used, if it cannot.
sanitizer_obstacle() {
  if [ ! -x "$sanitizer" ]; then
    echo "compute-sanitizer was not found"
  else
    timeout --kill-after=5 40 "$sanitizer" "$bin/actuon-probe" </dev/null >"$output/sanitizer.log" 2>&1
    grep -i -m 1 -e 'device not supported' -e 'before first instrumented' "$output/sanitizer.log" |
      sed 's/^=* */compute-sanitizer cannot watch this device: /'
  fi
}

# sanitize_with TOOL SECONDS. The libraries' kernels are not ours to check, and are slow to load.
sanitize_with() {
  if [ -n "$obstacle" ]; then
    skip "$1" "$obstacle"
  else
    conformance "$1" "$2" --sample --no-libraries --wrapper="$sanitizer" --wrapper=--tool="$1" \
      --wrapper=--error-exitcode=99 --wrapper=--report-api-errors=no --wrapper=--print-limit=10 \
      --wrapper=--launch-timeout=60
  fi
}

sanitize() {
  sanitizer=$(command -v compute-sanitizer) ||
    sanitizer=${CUDA_HOME:-/usr/local/cuda}/bin/compute-sanitizer
  obstacle=$(sanitizer_obstacle)
  sanitize_with memcheck $(($(seconds_left) * 2 / 5))
  sanitize_with racecheck $(($(seconds_left) * 3 / 5))
  sanitize_with synccheck "$(seconds_left)"
}

# Makes $scratch/python, which has LeRobot and the exporter, the first time that it is needed.
python_is_ready() {
  if [ $python_state = untried ]; then
    python_state=absent
    if ! has_python; then
      skip python "$python was not found"
    elif stage python 150 "$python" "$kit/python/unpack.py" "$scratch/python"; then
      python_state=ready
    fi
  fi
  [ $python_state = ready ]
}

# select_subject NAME POLICY TYPE CHUNKS: what the stages that follow work on. They start with NAME.
select_subject() {
  subject=$1 policy=$2 type=$3 chunks=$4
  bundle=$scratch/$subject.actuon checkpoint=$scratch/$policy-checkpoint
}

# Makes $bundle. If export cannot, a skeleton of the same policy serves for ACT in float32.
make_bundle() {
  if ! python_is_ready; then
    skip "$subject-export" "it needs the stage python"
  elif stage "$subject-export" 300 env CUDA_VISIBLE_DEVICES= "$scratch/python/run" \
    "$kit/python/export_case.py" "$policy" "$size" "$type" "$checkpoint" "$bundle"; then
    return 0
  fi
  skeleton=$kit/skeletons/$size-act.skeleton
  [ "$subject" = fp32 ] && [ -f "$skeleton" ] &&
    stage fp32-skeleton 120 "$bin/actuon-kit" fill "$skeleton" "$bundle"
}

# write_settings NAME OVERLAP LIBRARIES [PLAN]
write_settings() {
  {
    echo 'backend = "cuda"'
    # Whoever lifts the limits has a slow device, such as the virtual GPU.
    [ -z "$stage_limit_s" ] || echo 'timeout_ms = 3600000'
    printf '[cuda]\noverlap = %s\nlibraries = %s\n' "$2" "$3"
    [ $# -eq 3 ] || echo "plan = \"$4\""
  } >"$scratch/$1.toml"
}

# with SETTINGS ACTION: a stage on $bundle.
with() {
  label=$subject-$1-$2
  settings=$scratch/$1.toml
  case $2 in
    verify) stage "$label" 60 "$bin/actuon" verify "$bundle" --settings "$settings" --json ;;
    profile)
      stage "$label" 60 "$bin/actuon" bench "$bundle" --settings "$settings" --json --profile \
        --iterations "$chunks"
      ;;
    repeat)
      stage "$label" 60 "$bin/actuon-qualify" repeat "$bundle" "$settings" "$chunks"
      digest=$(sed -n 's/.*"digest": *"\([0-9a-f]*\)".*/\1/p' "$scratch/result")
      if [ -n "$digest" ]; then
        stage "$label-again" 60 "$bin/actuon-qualify" repeat "$bundle" "$settings" 1 "$digest"
      else
        skip "$label-again" "it needs the digest of $label"
      fi
      ;;
    *) stage "$label" 60 "$bin/actuon-qualify" "$2" "$bundle" "$settings" "$chunks" ;;
  esac
}

# try_settings NAME OVERLAP LIBRARIES. The first that verifies is the base of the later stages.
try_settings() {
  write_settings "$@"
  if with "$1" verify && [ -z "$base" ]; then
    base=$1 overlap=$2 libraries=$3
  fi
  with "$1" time
}

# tune NAME SECONDS LIBRARIES. Its plan replaces any earlier one in the settings "plan".
tune() {
  write_settings tuning "$overlap" "$3"
  plan=$subject-$1.plan.toml
  if stage "$subject-$1" "$2" "$bin/actuon" tune "$bundle" --settings "$scratch/tuning.toml" --json \
    --output "$scratch/$plan" --iterations "$(least "$chunks" 45)"; then
    cp "$scratch/$plan" "$output/"
    write_settings plan "$overlap" "$3" "$plan"
  fi
}

# Finds the settings that are the base of the later stages. Only ACT also times the others.
verify_and_time() {
  base='' overlap=true libraries=true
  try_settings rules true true
  if [ -z "$base" ] || [ "$policy" = act ]; then
    try_settings no-overlap false true
    try_settings no-libraries true false
  fi
  [ -n "$base" ] || try_settings neither false false
  base=${base:-rules}
}

# Runs all the stages of the subject that come before tuning. It fails if there is no bundle.
qualify_subject() {
  if ! make_bundle; then
    skip "$subject" "all of its stages need the bundle of $subject-export"
    return 1
  fi
  verify_and_time
  if [ -d "$checkpoint" ]; then
    stage "$subject-pytorch" 120 "$scratch/python/run" "$kit/python/time_pytorch.py" \
      "$checkpoint" "$type" "$chunks"
  else
    skip "$subject-pytorch" "it needs the checkpoint of $subject-export"
  fi
  with "$base" repeat
  with "$base" heap
  with "$base" profile
  rm -f "$scratch/plan.toml"
}

# with_plan ACTION...
with_plan() {
  for action; do
    if [ -f "$scratch/plan.toml" ]; then
      with plan "$action"
    else
      skip "$subject-plan-$action" "it needs a plan"
    fi
  done
}

# Tuning comes late, since nothing bounds how long cuDNN compiles its engines.
qualify_type() {
  select_subject "$1" act "$1" "$iterations"
  qualify_subject || return
  tune tune-no-libraries 90 false
  if $libraries; then
    tune tune $(($(seconds_left) - after_tuning_s)) true
  else
    skip "$subject-tune" "the bundle verifies only without the libraries"
  fi
  with_plan time verify repeat heap profile
  rm -f "$bundle"
}

# qualify_policies TYPE DIVISOR POLICY... They run that fraction of ACT's chunks.
qualify_policies() {
  type=$1 fewer_chunks=$(((iterations + $2 - 1) / $2))
  shift 2
  while [ $# -gt 0 ]; do
    select_subject "$1" "$1" "$type" $fewer_chunks
    shift
    if qualify_subject; then
      spare_s=$(($(seconds_left) - after_tuning_s * ($# + 1)))
      if [ -n "$stage_limit_s" ] || [ $spare_s -ge $least_tuning_s ]; then
        tune tune-no-libraries $spare_s false
        with_plan time verify
      else
        skip "$subject-tune-no-libraries" "too little time was left; run its part alone"
      fi
    fi
    rm -rf "$bundle" "$checkpoint"
  done
}
