# What the microcontrollers share. Each sets `board`, one that QEMU emulates, and
# `most_instructions`, for a multiply-add of the sample.
packages=(gcc-arm-none-eabi picolibc-arm-none-eabi qemu-system-arm cmake)
ops=(--op-library "$build/tests/targets/liblearner-ops.so")
fuzzed_cpu=$target
sample=$here/../../samples/microcontroller

# Semihosting prints on standard error.
run() {
    timeout 120 qemu-system-arm -M "$board" -nic none -display none -monitor none -serial none \
        -semihosting-config enable=on,target=native -icount shift=0 -kernel a.out 2>&1 |
        grep -v "has no peer"
}

# lacks FILE PATTERN: no symbol of the file matches.
lacks() {
    ! arm-none-eabi-nm "$1" | grep -E " ($2)\$"
}

# refuses WORDS OPTION...: compiling the desktop's learner fails, with these words.
refuses() {
    ! "$keratin" compile learner.ktg -o net --target "$target" "${ops[@]}" "${@:2}" 2>error.txt &&
        grep -F "$1" error.txt
}

training() {
    refuses "cannot run collectives" --function train
    refuses "cannot run print_tensor" --function show
    refuses "no shared libraries" --shared
    refuses "no files for external weights" --external-weights
    mv lone_learner.ktg learner.ktg
    compile learner "${ops[@]}"
    lacks learner/learner.o '__aeabi_d(add|sub|mul|div|cmp.*)|pow|sqrt|learner_(store|save|load|publish)'
    cp "$here/swap_columns.c" .
    build "$here/learner.c.in"
    expect "learner: ok"
    build "$here/bare_runtime.c.in"
    expect "bare runtime: ok"
}

build_with_cmake() {
    mkdir -p app prefix/bin prefix/lib/cmake/Keratin
    ln -s "$keratin" prefix/bin
    cp "$build"/cmake/*.cmake prefix/lib/cmake/Keratin
    cp varied.ktg varied.safetensors varied/varied_test.c app
    cat >app/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(app C)
find_package(Keratin REQUIRED)
keratin_add_model(varied varied.ktg)
add_executable(app varied_test.c)
target_link_libraries(app varied)
END
    cmake -S app -B by-cmake -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_SYSTEM_NAME=Generic \
        -DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY \
        -DCMAKE_C_FLAGS="-mcpu=$target -mthumb -mfloat-abi=hard ${link#* -lm }"
    cmake --build by-cmake
    cp by-cmake/app a.out
    expect "varied: ok"
}

# The sample has to fit the flash and the stack that the compiler reported, and its limits.
more_tests() {
    build_with_cmake
    local flash stack
    ninja -C "$build" samples/microcontroller/generate
    read -r _ flash _ _ _ stack < <("$build/samples/microcontroller/generate" spotter "$target" | tr -d ,)
    local line="${link%% main.c*} main.c spotter.o keratin_rt.c -I$sample -lm ${link#* -lm }"
    link=${line//_size=512K,--defsym=__ram=0x20000000,--defsym=__ram_size=512K/_size=128K,--defsym=__ram=0x20000000,--defsym=__ram_size=64K}
    build "$sample/main.c"
    expect "recognized 20 of 20"
    lacks a.out 'malloc|calloc|sbrk'
    (($(arm-none-eabi-size a.out | awk 'END { print $1 + $2 }') <= flash + 8192)) # main's printf

    build "$here/count_instructions.c.in"
    run | tee output.txt
    (($(awk '/^stack/ { print $2 }' output.txt) <= stack))
    awk -v most="$most_instructions" '/multiply-add/ { ok = $3 <= most } END { exit !ok }' output.txt
}
