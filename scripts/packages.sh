#!/bin/sh
# usage: packages.sh check|install JOB...
# Finds the packages that those jobs of packages.txt lack, and names or installs them.
set -eu
mode=$1
shift
wanted=$(for job; do sed -n "s/^$job //p" "$(dirname "$0")/packages.txt"; done | xargs)

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    command -v cmake >/dev/null && pkg-config --exists jansson yaml-0.1 zlib libmd libseccomp libmicrohttpd || {
        echo "Install this system's equivalents of these Debian packages: $wanted" >&2
        exit 1
    }
    [ "$*" = build ] || echo "This needs the equivalents of these Debian packages: $wanted" >&2
    exit 0
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$mode" = check ]; then
    echo "Not installed:$missing. 'make demo' installs them." >&2
    exit 0
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
