#!/usr/bin/env bash
# Usage: hosts.sh GENERATE CASE
# What an object and its runtime owe to the process around them. HOST_CC may name another compiler.
generate=$(realpath "$1")
source "$(dirname "$0")/common.sh"
compiler=${HOST_CC:-cc}
unset OMP_WAIT_POLICY OMP_NUM_THREADS

# The start of a host. train(model) runs steps that have work for threads.
cat >host.h <<'C'
#define _GNU_SOURCE
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include "net.h"
static float x[NET_TRAIN_X_COUNT] = {1, 2, 3}, loss;
static inline void train(net *model) {
    for (int step = 0; step < 5; step++)
        if (net_train(model, NET_TRAIN_ROWS_MAX, x, &loss) != KT_OK) exit(3);
}
static inline int thread_count(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}
C

# A host that prints how many threads it had, and the bits of its loss.
write_counting_host() {
    "$generate" dense net cpu=native
    cat >main.c <<'C'
#include "host.h"
int main(int argc, char **argv) {
    net *model = net_open(KT_OPEN(.threads = argc > 1 ? atoi(argv[1]) : 0));
    train(model);
    printf("%d %a\n", thread_count(), loss);
    net_close(model);
}
C
}

thread_flags() {
    write_counting_host
    for row in 1: 2:-pthread 2:-fopenmp '1:-pthread -DKT_RT_NO_THREADS' \
        '2:-fopenmp -DKT_RT_NO_OS' '1:-pthread -DKT_RT_NO_OS'; do
        "$compiler" -std=c11 -Wall -Wextra -Werror main.c net.o keratin_rt.c -lm ${row#*:}
        read -r threads bits < <(./a.out 2)
        [[ $threads == "${row%%:*}" && $bits == "${first_bits:=$bits}" ]]
    done
}

# With the instance closed, and left open.
unloading() {
    CC=$compiler "$generate" dense ./net shared cpu=native
    cat >main.c <<'C'
#include "host.h"
#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>
#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))
/* A thread that has been joined stays in /proc for a moment. */
static void await_one_thread(void) {
    while (thread_count() > 1) sched_yield();
}
int main(void) {
    alarm(120);
    for (int round = 0; round < 20; round++) {
        void *library = dlopen("./net.so", RTLD_NOW);
        net *model = FIND(net_open)(KT_OPEN(.threads = 3));
        if (FIND(net_train)(model, NET_TRAIN_ROWS_MAX, x, &loss) || thread_count() < 2) return 1;
        if (round % 2) FIND(net_close)(model), await_one_thread();
        dlclose(library);
        if (dlopen("./net.so", RTLD_NOW | RTLD_NOLOAD)) return 2;
        await_one_thread();
    }
    int status = -1;
    if (!fork()) _exit(0); /* which must not run the library's handlers */
    wait(&status);
    return status != 0;
}
C
    "$compiler" main.c -ldl
    ./a.out
}

# The address space has room for the stacks of no worker, or of two.
few_threads() {
    write_counting_host
    "$compiler" main.c net.o keratin_rt.c -lm -pthread
    read -r _ expected < <(./a.out 1)
    for room in 1:90000 3:290000; do
        read -r threads bits < <(ulimit -s 100000 -v "${room#*:}" && ./a.out 64)
        [[ $threads == "${room%:*}" && $bits == "$expected" ]]
    done
}

bound_by_openmp() {
    (($(nproc) > 1)) || exit 77
    "$generate" dense net cpu=native
    cat >main.c <<'C'
#include "host.h"
#include <omp.h>
#include <sched.h>
#include <unistd.h>
static int cores_of(pid_t thread) {
    cpu_set_t mask;
    return sched_getaffinity(thread, sizeof mask, &mask) ? 0 : CPU_COUNT(&mask);
}
int main(void) {
    alarm(120);
    train(net_open(KT_OPEN(.threads = 2)));
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        pid_t thread = atoi(task->d_name);
        while (thread && thread != getpid() && cores_of(thread) < omp_get_num_procs()) sched_yield();
    }
    return cores_of(0) != 1 || thread_count() != 2;
}
C
    "$compiler" main.c net.o keratin_rt.c -lm -fopenmp
    OMP_PROC_BIND=true OMP_PLACES=threads ./a.out
}

# A kernel faults on its input, and the handler has to find its way back to main's caller.
backtrace() {
    "$generate" dense net cpu=native
    cat >main.c <<'C'
#include "host.h"
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>
static void *outside_main;
static void on_fault(int signal) {
    void *frames[32];
    for (int i = backtrace(frames, 32); i--;)
        if (frames[i] == outside_main) _exit(0);
    _exit(signal);
}
int main(void) {
    outside_main = __builtin_return_address(0);
    signal(SIGSEGV, on_fault);
    net_predict(net_open(NULL), NET_PREDICT_ROWS_MAX, (const float *)64, x);
    return 1;
}
C
    "$compiler" main.c net.o keratin_rt.c -lm
    ./a.out
}

# Prints the first instruction of each function that is exported, or whose address is taken.
entries_of() {
    llvm-objdump-19 -d --no-show-raw-insn "$1" |
        awk '/^[0-9a-f]+ <.*>:$/ { name = substr($2, 2, length($2) - 3); getline; print name, $2 }' |
        grep -Fwf <(grep -E '^define [^i]|^define i[0-9]|call void @kt_rt_parallel' net.ll |
            grep -o '@[^ (,]*' | tr -d '@"' | sort -u)
}

landing_pads() {
    need llvm-objdump-19 llvm-readelf-19
    for row in 'x86_64-linux:IBT, SHSTK:endbr64' 'aarch64-linux:BTI:bti'; do
        IFS=: read -r target features pad <<<"$row"
        "$generate" dense net "target=$target" llvm
        "$generate" dense net "target=$target"
        llvm-readelf-19 --notes --sections net.o >facts.txt
        grep "feature: $features" facts.txt
        grep -F .eh_frame facts.txt
        entries_of net.o >entries.txt
        grep -q '^net_train ' entries.txt
        grep -q '^train\.' entries.txt
        all_match " $pad$" <entries.txt
    done

    # The emulator enforces BTI in a library whose objects are all marked.
    need aarch64-linux-gnu-gcc qemu-aarch64
    "$generate" dense net target=aarch64-linux asm
    aarch64-linux-gnu-gcc -c net.s
    llvm-readelf-19 --notes net.o | grep 'feature: BTI'
    "$generate" dense net target=aarch64-linux test
    aarch64-linux-gnu-gcc -shared -nostartfiles -Wl,-z,now net.o -o net.so
    llvm-readelf-19 --notes net.so | grep 'feature: BTI'
    aarch64-linux-gnu-gcc net_test.c keratin_rt.c ./net.so -lm -pthread
    OMP_NUM_THREADS=2 qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu ./a.out
}

# LLVM 22 can widen a masked store of one lane. This holds on machines that cannot run the code.
single_lane_stores() {
    "$generate" narrowing net llvm target=x86_64-linux cpu=avx512
    grep 'call void @llvm.masked.store' net.ll | all_match '<i1 true, i1 true'
}

set -x
"$2"
