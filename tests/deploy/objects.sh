#!/usr/bin/env bash
# Usage: objects.sh GENERATE CASE
# Builds and runs objects as a user would, with nothing but the files that were written.
generate=$(realpath "$1")
source "$(dirname "$0")/common.sh"

strict=(-Wall -Wextra -Wshadow -pedantic -Werror)
libc_names='mem(cpy|move|set)|bzero|(exp|log|pow|sin|cos|tanh|erf|fmod|floor|ceil|rint)f?'

need_x86() {
    [[ $(uname -m) == x86_64 ]] || exit 77
}

# check_symbols OBJECT PREFIX [MORE_IMPORTS]
check_symbols() {
    llvm-nm-19 -j --extern-only --defined-only "$1" >exports.txt
    grep -qx "$2net_train" exports.txt
    all_match "^$2net_|^__(real|xmm|ymm|zmm)@" <exports.txt
    llvm-nm-19 -j --undefined-only "$1" | all_match "^$2(kt_(rt|instance)_[a-z_]+|$libc_names${3:-})$"
}

two_models() {
    cat >main.c <<'C'
#include "plus_one.h"
#include "twice.h"
int main(void) {
    float x = 3, first = 0, second = 0;
    plus_one_apply(plus_one_open(NULL), &x, &first);
    twice_apply(twice_open(NULL), &x, &second);
    return first != 4 || second != 6;
}
C
    for name in plus_one twice; do
        "$generate" $name "./$name" shared
        nm -D --defined-only $name.so | all_match " ${name}_[a-z_]+$"
    done
    cc main.c plus_one.o twice.o keratin_rt.c -lm
    ./a.out
    cc main.c ./plus_one.so ./twice.so -Wl,-rpath,.
    ./a.out
}

link_lines() {
    for options in "" shared asm external; do
        line=$("$generate" dense "it's out/net" test $options)
        mv "it's out/net_test.c" main.c
        sh -c "$line -lm"
        ./a.out "it's out/net.safetensors"
    done
    expect_failure FAILED ./a.out missing.safetensors
}

llvm_text() {
    need llc-19
    "$generate" dense net test llvm
    llc-19 -filetype=obj -relocation-model=pic net.ll
    cc net_test.c net.o keratin_rt.c -lm
    ./a.out
}

self_test_notices() {
    "$generate" twice net test
    "$generate" plus_one net
    cc net_test.c net.o keratin_rt.c -lm
    expect_failure 'FAILED: apply' ./a.out
}

header() {
    need g++
    "$generate" awkward awkward test
    echo '#include "awkward.h"
          int shape[] = AWKWARD_SUM_A_B_SHAPE, most[AWKWARD_SUM_LONG_SIZE_MAX == 3 ? 1 : -1];
          int (*own[])(awkward *, float *) = {awkward_get_variable, awkward_set_f32, awkward_reset};
          int (*renamed)(awkward *, double) = awkward_set_learning_rate_2;' >user.c
    for standard in c99 gnu17 c2x; do cc -std=$standard "${strict[@]}" -fsyntax-only user.c; done
    for standard in c++11 gnu++20; do g++ -std=$standard "${strict[@]}" -fsyntax-only -xc++ user.c; done
    cc -std=c99 "${strict[@]}" -c awkward_test.c
    cc awkward_test.o awkward.o keratin_rt.c -lm
    ./a.out
}

runtime() {
    "$generate" dense net test
    cc -std=c11 "${strict[@]}" -O2 -fopenmp -c keratin_rt.c
    code_bytes=$(size keratin_rt.o | awk 'END { print $1 }')
    ((code_bytes < 48000))
    nm --extern-only --defined-only keratin_rt.o | all_match ' kt_'

    cc -std=c11 "${strict[@]}" -O2 -DKT_RT_NO_OS -c keratin_rt.c
    nm -u keratin_rt.o | { ! grep -E 'pthread|sched|sysconf|getenv|getpid|open|stat|fsync|rename|omp_'; }
    cc net_test.c net.o keratin_rt.o -lm
    ./a.out
}

old_cpus() {
    need_x86
    need qemu-x86_64 llvm-nm-19
    "$generate" varied net test
    check_symbols net.o ''
    cc -c keratin_rt.c net_test.c
    cc net_test.o net.o keratin_rt.o -lm
    ./a.out
    for cpu in qemu64 Nehalem Haswell; do qemu-x86_64 -cpu $cpu ./a.out; done

    "$generate" dense net test cpu=haswell
    cc net_test.c net.o keratin_rt.o -lm
    expect_failure 'needs AVX2' qemu-x86_64 -cpu Nehalem ./a.out
}

aarch64() {
    need aarch64-linux-gnu-gcc qemu-aarch64 llvm-nm-19
    line=$("$generate" varied net test target=aarch64-linux)
    check_symbols net.o ''
    mv net_test.c main.c
    sh -c "$line"
    OMP_NUM_THREADS=2 qemu-aarch64 -L /usr/aarch64-linux-gnu ./a.out
}

macos() {
    need llvm-nm-19 llvm-readobj-19
    "$generate" varied net target=arm64-macos
    check_symbols net.o _
    llvm-readobj-19 --sections net.o >facts.txt
    grep -q 'Format: Mach-O arm64' facts.txt
    grep 'Segment:' facts.txt | all_match '__TEXT|__DATA|__LD'
    llvm-nm-19 -m net.o | grep '(__TEXT,__const) non-external _data.of.net'
}

# Frames over a page call the stack probe of each toolchain's own C runtime.
windows() {
    need llvm-nm-19 llvm-readobj-19
    for flavour in 'windows __chkstk|_fltused' 'mingw ___chkstk_ms|__imp_(sin|cos)'; do
        "$generate" varied net "target=x86_64-${flavour% *}"
        check_symbols net.o '' "|${flavour#* }"
        llvm-readobj-19 --sections net.o >facts.txt
        grep -q 'Format: COFF-x86-64' facts.txt
        grep -q 'Name: .pdata' facts.txt
        grep ' Name:' facts.txt | all_match '\.(text|data|bss|rdata|xdata|pdata) '
    done
}

set -x
"$2"
