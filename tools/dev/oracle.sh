# shellcheck shell=bash disable=SC2154
# ./dev oracle, which docs/oracle.md describes. It is sourced after setup.sh.

help_oracle() {
  cat <<'END'
usage: ./dev oracle

Lowers every operator's conformance cases and the demo policies to TOSA, runs them on Arm's
reference model, and compares the reference backend's answers. It installs the pinned tosa-tools in
an environment of its own, goes on after a failure, and ends by naming the suites that failed.

example:
  ./dev oracle
END
}

# Prints its folder. It is apart from .venv, since tosa-tools needs an older NumPy than ours and
# installs a package named `tests`.
oracle_environment() {
  local folder requirements=$root/tests/oracle/requirements.txt
  folder=$cache/oracle-$(sha256sum <"$requirements" | cut -c1-8)
  if [[ ! -e $folder/complete || ! -x $folder/bin/python ]]; then
    say "installing tosa-tools in $folder"
    rm -rf "$folder"
    run_uv venv --quiet --python "$(find_python)" "$folder" >&2 || fail "could not create $folder"
    run_uv pip install --quiet --python "$folder/bin/python" --requirement "$requirements" >&2 ||
      fail "could not install $requirements"
    touch "$folder/complete"
  fi
  echo "$folder"
}

command_oracle() {
  local environment suite
  install_build_tools
  environment=$(oracle_environment) || exit
  compile reference_dump_cases reference_dump_policy
  cd "$root" || exit
  for suite in tests/oracle/test_*.py; do
    check "$suite" "$environment/bin/python" -m pytest "$suite"
  done
  report_checks
}
