#!/usr/bin/env bash
# usage: join_kernels.sh OUTPUT OBJECT...
# Joins the objects of emulated kernels into one that can be linked with host code.
set -euo pipefail
output=$1
shift

# The __shared__ variables go into one section, whose ends the final link names.
echo 'SECTIONS { emulated_shared : { *(.bss.*B6shared*) } }' >"$output.ld"
ld --relocatable --force-group-allocation --script "$output.ld" -o "$output.joined" "$@"

# An inline function has one name, but may have one body for the host and another for a device. The linker would
# keep either, so the device's become private.
nm --defined-only "$output.joined" | awk '$2 == "W" { print $3 }' >"$output.inline"
objcopy --localize-symbols "$output.inline" "$output.joined" "$output"
