#!/usr/bin/env bash
# Usage: levels.sh GENERATE CASE
# The CPU levels: which objects hold them, their inner loops, and which CPU gets which.
generate=$(realpath "$1")
source "$(dirname "$0")/common.sh"

# Prints the levels of the kernels that the input names.
levels_named() {
    grep -oE 'apply\.[a-z]+[0-9]+\.[a-z0-9-]+' | cut -d. -f3 | LC_ALL=C sort -u | xargs
}

only_for_bytes() {
    for row in 'plus_one:x86_64:avx2 avx512 sse2' 'plus_one:aarch64:neon' \
        'bytes:x86_64:avx2 avx2-vnni avx512 avx512-vnni sse2' \
        'bytes:aarch64:neon neon-dot neon-i8mm'; do
        IFS=: read -r model architecture levels <<<"$row"
        "$generate" "$model" net llvm "target=$architecture-linux"
        [[ $(levels_named <net.ll) == "$levels" ]]
    done
}

# Prints each loop that is one block of the assembly and has this instruction.
loops_with() {
    awk -v wanted="$1" '/^\.LBB/ { label = $1; sub(":", "", label); block = "" }
        { block = block $0 "\n" }
        /^\t(j|b|cb)/ && $NF == label && block ~ wanted { printf "%s", block }' net.s
}

# The inner loop has enough of its level's instruction to hide the latency, and leaves the stack be.
instructions() {
    for row in x86_64:sse2:pmaddwd x86_64:avx2:vpmaddwd x86_64:avx512:vpmaddwd.*zmm \
        'x86_64:alderlake:vex}.vpdpbusd.*ymm' x86_64:znver4:vpdpbusd.*zmm \
        aarch64:neon:smlal2 'aarch64:cortex-a76:sdot.*4b' aarch64:neoverse-v1:sudot; do
        IFS=: read -r architecture cpu instruction <<<"$row"
        "$generate" bytes net asm "target=$architecture-linux" "cpu=$cpu"
        loops_with "$instruction" >loops.txt
        (($(grep -c "$instruction" loops.txt) >= 10))
        if grep -E '%rsp|\[sp' loops.txt; then return 1; fi
    done
}

# Open sizes leave no arithmetic of indices, and no spill, among a convolution's multiply-adds.
open_sizes() {
    for cpu in avx2 avx512; do
        "$generate" open_image net asm target=x86_64-linux "cpu=$cpu"
        loops_with vfmadd >loops.txt
        (($(grep -c vfmadd loops.txt) >= 10))
        if grep -E 'imul|%rsp' loops.txt; then return 1; fi
    done
}

x86_dispatch() {
    [[ $(uname -m) == x86_64 ]] || exit 77
    need qemu-x86_64
    "$generate" bytes net test
    cc -no-pie net_test.c net.o keratin_rt.c -lm
    ./a.out
    qemu-x86_64 -cpu Haswell -d in_asm -D run.log ./a.out
    [[ $(levels_named <run.log) == avx2 ]]
}

arm_dispatch() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    "$generate" bytes net test target=aarch64-linux
    aarch64-linux-gnu-gcc -c net_test.c keratin_rt.c
    aarch64-linux-gnu-gcc -static net_test.o net.o keratin_rt.o -lm
    for row in cortex-a53:neon cortex-a76:neon-dot max:neon-i8mm; do
        qemu-aarch64 -cpu "${row%:*}" -d in_asm -D run.log ./a.out
        [[ $(levels_named <run.log) == "${row#*:}" ]]
    done

    "$generate" bytes net asm target=aarch64-linux cpu=neon-i8mm
    aarch64-linux-gnu-gcc -static net_test.o net.s keratin_rt.o -lm
    qemu-aarch64 -cpu max ./a.out
    expect_failure 'needs i8mm' qemu-aarch64 -cpu cortex-a76 ./a.out
}

set -x
"$2"
