#!/bin/sh
# Installs this image on the board, or goes back to the one before. It never starts the robot.
set -eu

name=@name@
here=$(dirname "$(readlink -f "$0")")
home=${DESTDIR-}/opt/$name
units=${DESTDIR-}/etc/systemd/system

usage() {
  cat <<END
usage: deploy install|rollback|status

  install    verify this image on the board, and make it the current one in /opt/$name
  rollback   the same for the previous one
  status     name both

None of them starts the robot. DESTDIR comes before every path that they write to.

example:
  sudo ./deploy install
END
}

fail() {
  echo "deploy: $*" >&2
  exit 1
}

# Prints the release that a link points to, or nothing.
release_of() {
  if [ -L "$home/$1" ]; then
    basename "$(readlink "$home/$1")"
  fi
}

# A rename replaces the link at once, so that a power cut leaves the old one or the new.
point() {
  ln -sfn "releases/$2" "$home/$1.new"
  mv -T "$home/$1.new" "$home/$1"
  sync "$home"
}

is_whole() {
  (cd "$1" && sha256sum --check --quiet SHA256SUMS)
}

begin() {
  mkdir -p "$home/releases" "$units" || fail "cannot write to $home; run this as root"
  exec 9>"$home/lock"
  flock --nonblock 9 || fail "another deploy is running"
  case $(systemctl is-active "$name.service" || true) in
    inactive | failed | unknown) ;;
    "") fail "systemctl does not say whether $name is running" ;;
    *) fail "$name is running; bring the robot to rest, and run: systemctl stop $name" ;;
  esac
}

activate() {
  folder=$home/releases/$1
  current=$(release_of current)
  "$folder/bin/actuon" verify "$folder/policy.actuon" --settings "$folder/settings.toml" \
    --backend "$(sed -n 's/^Environment=ACTUON_BACKEND=//p' "$folder/$name.service")" ||
    fail "$1 failed its check on this board, so ${current:-nothing} stays current"
  if [ -n "$current" ] && [ "$current" != "$1" ]; then
    point previous "$current"
  fi
  point current "$1"
  ln -sfn "/opt/$name/current/$name.service" "$units/$name.service"
  systemctl daemon-reload
  echo "deploy: $1 is current. To run it: systemctl start $name"
}

install_this() {
  is_whole "$here" || fail "this image is damaged; copy and unpack it again"
  begin
  if [ -e "$units/$name.service" ] && [ ! -L "$units/$name.service" ]; then
    fail "$units/$name.service is not ours; move it away, or pack the image with another --name"
  fi
  release=$(sha256sum <"$here/SHA256SUMS" | cut -c1-12)
  folder=$home/releases/$release
  if [ ! -d "$folder" ] || ! is_whole "$folder"; then
    rm -rf "$folder.new"
    cp -R "$here" "$folder.new"
    chmod -R u=rwX,go=rX "$folder.new"
    is_whole "$folder.new" || fail "the copy in $folder.new is damaged"
    sync -f "$folder.new"
    rm -rf "$folder"
    mv -T "$folder.new" "$folder"
  fi
  activate "$release"
}

roll_back() {
  begin
  release=$(release_of previous)
  [ -n "$release" ] || fail "there is no previous release"
  is_whole "$home/releases/$release" || fail "$release is damaged; install its image again"
  activate "$release"
}

case $#:${1-} in
  1:install) install_this ;;
  1:rollback) roll_back ;;
  1:status) printf 'current  %s\nprevious %s\n' "$(release_of current)" "$(release_of previous)" ;;
  *)
    for word; do
      case $word in help | --help | -h) usage && exit ;; esac
    done
    usage >&2
    exit 2
    ;;
esac
