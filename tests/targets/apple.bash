# What Apple's targets share. Each sets `platform`.
# Their programs are linked and cannot be run. The headers and the list
# of libSystem's symbols are those that come with Zig.
packages=(clang-19 lld-19 llvm-19)

set_up() {
    make_venv "$build/apple-headers" ziglang==0.17.1
    local libc clang
    libc=$(echo "$build"/apple-headers/lib/python*/site-packages/ziglang/lib/libc)
    mkdir -p sdk/usr/lib
    ln -s "$libc/include/any-darwin-any" sdk/usr/include
    # lld 19 refuses the newest architecture in the list.
    sed "s/arm64e\.x1-/arm64e-/g; s/-macos/-$platform/g" "$libc/darwin/libSystem.tbd" >sdk/usr/lib/libSystem.tbd
    clang="$(command -v clang-19) -isysroot $PWD/sdk -fuse-ld=lld -Wall -Werror"
    stand_in clang-19 "$clang \"\$@\""
    stand_in clang "$clang \"\$@\""
    stand_in xcrun 'shift 2 && "$@"'
}

expect() {
    llvm-objdump-19 --macho --private-headers a.out >headers.txt
    grep -q EXECUTE headers.txt
    grep -qx " *platform $platform" headers.txt
    llvm-nm-19 -u a.out | grep -x _pthread_create
    rm a.out
}

dylib() {
    compile dense --shared --self-test
    llvm-nm-19 -j --extern-only --defined-only dense/dense.dylib >exports.txt
    grep -qx _dense_train exports.txt
    if grep -v '^_dense_' exports.txt; then return 1; fi
    build dense/dense_test.c
    llvm-objdump-19 --macho --dylibs-used a.out | grep @rpath/dense.dylib
}
