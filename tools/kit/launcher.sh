#!/bin/sh
# Joins and runs the program of this name. Kernels for every GPU fit in the kit only once, compressed.
program=$(mktemp) || exit 1
trap 'rm -f "$program"' EXIT
trap 'exit 130' HUP INT TERM
self=$(realpath "$0")
(cd "$(dirname "$self")" && xargs gzip -dc <"$self.pieces") >"$program" &&
  chmod +x "$program" && "$program" "$@"
