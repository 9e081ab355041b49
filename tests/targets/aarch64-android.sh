# The NDK is no Debian package, so glibc stands in for Bionic: this tests the ABI alone.
packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user llvm-19)
emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
fuzzed_cpu=$target

set_up() {
    stand_in aarch64-linux-android24-clang 'aarch64-linux-gnu-gcc -ffixed-x18 "$@"'
}

more_tests() {
    llvm-objdump-19 -d varied/varied.o >code.txt
    grep -qw x17 code.txt
    if grep -w '[xw]18' code.txt; then return 1; fi

    compile dense --shared --self-test
    build dense/dense_test.c
    LD_LIBRARY_PATH=dense expect "dense: ok"
    [[ $(llvm-readelf-19 -lW a.out dense/dense.so | awk '$1 == "LOAD" { print $NF }' | sort -u) == 0x4000 ]]
}
