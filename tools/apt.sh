#!/bin/sh
# Installs those of the named Debian or Ubuntu packages that are missing, and says so first.
# Outside CI a failure is only reported: the tests that need the tool then skip, with the reason.
command -v dpkg-query >/dev/null || { echo "Install the equivalents of these Debian packages: $*"; exit 0; }
missing=
for package in "$@"; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing system packages with apt-get:$missing"
[ "$(id -u)" = 0 ] && root=env || root=sudo
$root apt-get update -qq &&
    $root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 $missing && exit 0
echo "Could not install:$missing" >&2
[ "${CI:-}" != true ]
