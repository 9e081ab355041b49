#!/bin/sh
# Usage: stands_alone.sh PROGRAM
# The program is under 500 KB when stripped, and needs only libc, libm and libz.
set -eux
stripped=$(mktemp)
trap 'rm "$stripped"' EXIT
strip -o "$stripped" "$1"
test "$(wc -c <"$stripped")" -lt 500000

needed=$(readelf -d "$stripped" | grep NEEDED)
! echo "$needed" | grep -Ev '\[(lib(c|m|z|pthread)|ld-linux[^.]*)\.so'
