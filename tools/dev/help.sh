# shellcheck shell=bash
# The help of ./dev and of each command. It repeats the flags of the programs that they run, since
# asking one of those would mean building or installing it first.

asks_for_help() {
  local word
  for word; do
    [[ $word != --help && $word != -h ]] || return 0
  done
  return 1
}

usage() {
  cat <<'END'
usage: ./dev COMMAND

  demo         build the program and run the demo policy in closed loop; needs no Python
  build        build everything, and install the Python package in .venv
  test         build, then run the C++ and Python tests
  fuzz         fuzz the readers of bundles, prompts, episodes, recordings and settings
  lint         check the format, static analysis and types
  oracle       compare the reference backend with Arm's TOSA reference model
  cross PRESET build the program and the SDK for jetson-orin or jetson-thor, in build/PRESET
  image PRESET pack a deployment image for such a board, or for "host"
  vgpu CMD...  run CMD against the virtual GPU
  bench        time standard cases beside ONNX Runtime and PyTorch
  gpu-kit      assemble build/gpu-kit, which tests a real GPU offline
  policies     measure policy types, and write the table of docs/policies.md

Each installs what it needs. COMMAND --help gives its options, and builds nothing.
ACTUON_BUILD names the build folder (default: build/host).

example:
  ./dev demo --episodes 20
END
}

help_demo() {
  cat <<'END'
usage: ./dev demo [OPTION]...

Builds the actuon program, and drives the simulated arm with the demo policy. It needs no Python.

  --episodes N     episodes to play (default 100)
  --backend NAME   auto (the default), cuda, cpu or reference
  --fps RATE       run in real time
  --json           print one JSON object

Every other option of `actuon rollout` works too.

example:
  ./dev demo --episodes 20 --backend cpu
END
}

help_build() {
  cat <<'END'
usage: ./dev build

Builds everything, and installs the Python package in .venv, which takes several GB with PyTorch.
It leaves build/host/bin/actuon and .venv/bin/actuon-export. The CUDA backend needs nvcc.

example:
  ./dev build
END
}

help_test() {
  cat <<'END'
usage: ./dev test [--full]

Builds everything, also for both Jetsons, and runs the C++ and Python tests. It goes on after a
failure, and ends by naming the suites that failed. For one file, use .venv/bin/python -m pytest.

  --full   also run the slow tests, which are otherwise listed as skipped

examples:
  ./dev test
  ./dev test --full
END
}

help_lint() {
  cat <<'END'
usage: ./dev lint

Runs clang-format, ruff, mypy and clang-tidy, and changes no source. It goes on after a failure, and
ends by naming the checks that failed.

example:
  ./dev lint
END
}

help_cross() {
  cat <<'END'
usage: ./dev cross jetson-orin|jetson-thor [CMAKE_OPTION]...

Builds build/PRESET/bin/actuon and the SDK in build/PRESET/sdk. It fetches the compilers with
micromamba, mamba or conda, unless ACTUON_CROSS_PREFIX, ACTUON_SYSROOT and ACTUON_NVCC name yours.

example:
  ./dev cross jetson-orin
END
}

help_image() {
  cat <<'END'
usage: ./dev image jetson-orin|jetson-thor|host --bundle FILE --output FILE [OPTION]...

Packs a deployment image: the program, a bundle, settings, a systemd unit and an installer.

  --bundle FILE        a policy from actuon-export
  --output FILE        a .tar or .tar.gz to write
  --settings FILE      TOML settings; a plan that they name comes along
  --backend cuda|cpu   default: the settings', or else cuda
  --firmware FILE      your program, which goes in bin/
  --start COMMAND      the unit's command (default: the firmware, or else `actuon bench`)
  --name NAME          of the unit and its folder in /opt (default actuon)
  --user USER          whom the unit runs as (default root)

example:
  ./dev image jetson-orin --bundle act.actuon --settings robot.toml --output robot.tar
END
}

help_vgpu() {
  cat <<'END'
usage: ./dev vgpu CMD...

Runs CMD with the virtual GPU as its CUDA driver, which proves logic and never speed. It needs nvcc.

example:
  ./dev vgpu build/host/bin/actuon verify tools/examples/demo/arm.actuon --backend cuda
END
}

help_bench() {
  cat <<'END'
usage: ./dev bench [CASE]... [OPTION]...

Times standard cases on the CPU with Actuon, ONNX Runtime and eager PyTorch. The exit status is 1 if
a target is missed or Actuon's answer is wrong.

  CASE             default: standard, which is ACT; a wrong name lists the right ones
  --rounds N       turns for each runner (default 15)
  --trials N       turns that choose among a peer's settings (default 3)
  --threads N...   the thread counts to time (default 1 2)
  --peers NAME...  default: both; with no name, Actuon runs alone

example:
  ./dev bench diffusion-10 vqbet --threads 1 --rounds 5
END
}

help_gpu_kit() {
  cat <<'END'
usage: ./dev gpu-kit [OPTION]...

Assembles a folder that checks and times Actuon on an offline GPU server. It needs nvcc.

  --output DIR    the kit's folder (default build/gpu-kit)
  --bundle FILE   carry this bundle without its weights, in place of the standard ACT; repeatable
  --no-python     leave out the Python packages, and so export and the comparison with PyTorch

example:
  ./dev gpu-kit --bundle pick.actuon --bundle place.actuon
END
}

help_policies() {
  cat <<'END'
usage: ./dev policies [--check SIZE] [--times FILE] [TYPE]...

Writes the table of docs/policies.md. It first measures the named policy types, or else those that
have no figures yet. A large one takes minutes, and up to 32 GB of memory.

  --check SIZE   reduced or standard: the case to compare with LeRobot (default: as before)
  --times FILE   add the times in a GPU kit's results.json

example:
  ./dev policies --check standard act
END
}
