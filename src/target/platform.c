/* LLVM aborts on a triple that it does not know, so it sees only those of this table. */
#include "target/platform.h"

#include <string.h>

/* The first row of each architecture is the platform that Keratin itself runs on there. */
static const platform platforms[] = {
    [ARCHITECTURE_X86_64] =
        {
            .name = "x86_64-linux",
            .triple = "x86_64-unknown-linux-gnu",
            .aliases = "x86_64-linux-gnu x86_64-pc-linux-gnu",
            .architecture = ARCHITECTURE_X86_64,
            .format = FORMAT_ELF,
            .cross_compiler = "x86_64-linux-gnu-gcc",
        },
    [ARCHITECTURE_AARCH64] =
        {
            .name = "aarch64-linux",
            .triple = "aarch64-unknown-linux-gnu",
            .aliases = "aarch64-linux-gnu arm64-linux",
            .architecture = ARCHITECTURE_AARCH64,
            .format = FORMAT_ELF,
            .cross_compiler = "aarch64-linux-gnu-gcc",
        },
    {
        .name = "armv7-linux",
        .triple = "armv7-unknown-linux-gnueabihf",
        .aliases = "arm-linux-gnueabihf armv7-linux-gnueabihf armv7a-linux-gnueabihf armhf-linux "
                   "arm-linux armv7l-linux armv7-a-linux",
        .architecture = ARCHITECTURE_ARMV7,
        .format = FORMAT_ELF,
        .cross_compiler = "arm-linux-gnueabihf-gcc",
        .llvm_features = "+neon,+vfp3",
    },
    {
        .name = "riscv64-linux",
        .triple = "riscv64-unknown-linux-gnu",
        .aliases = "riscv64-linux-gnu",
        .architecture = ARCHITECTURE_RISCV64,
        .format = FORMAT_ELF,
        .cross_compiler = "riscv64-linux-gnu-gcc",
        .llvm_features = "+m,+a,+f,+d,+c,+v",
    },
    {
        .name = "wasm32",
        .triple = "wasm32-unknown-wasi",
        .aliases = "wasm32-wasi wasm32-wasip1 wasm32-generic",
        .architecture = ARCHITECTURE_WASM32,
        .format = FORMAT_WASM,
        .cross_compiler = "clang --target=wasm32-wasi",
        .llvm_features = "+simd128,+nontrapping-fptoint,+sign-ext,+bulk-memory",
    },
    {
        .name = "arm64-macos",
        .triple = "arm64-apple-macos11",
        .aliases = "aarch64-macos arm64-apple-macos arm64-apple-darwin aarch64-apple-darwin",
        .architecture = ARCHITECTURE_AARCH64,
        .format = FORMAT_MACH_O,
        .cross_compiler = "clang --target=arm64-apple-macos11",
    },
    {
        .name = "x86_64-macos",
        .triple = "x86_64-apple-macos11",
        .aliases = "x86_64-apple-macos x86_64-apple-darwin",
        .architecture = ARCHITECTURE_X86_64,
        .format = FORMAT_MACH_O,
        .cross_compiler = "clang --target=x86_64-apple-macos11",
    },
    {
        .name = "arm64-ios",
        .triple = "arm64-apple-ios14",
        .aliases = "aarch64-ios arm64-apple-ios aarch64-apple-ios",
        .architecture = ARCHITECTURE_AARCH64,
        .format = FORMAT_MACH_O,
        .is_ios = true,
        .cross_compiler = "xcrun -sdk iphoneos clang --target=arm64-apple-ios14",
    },
    {
        .name = "aarch64-android",
        .triple = "aarch64-unknown-linux-android24",
        .aliases = "aarch64-linux-android arm64-android arm64-v8a",
        .architecture = ARCHITECTURE_AARCH64,
        .format = FORMAT_ELF,
        .is_android = true,
        .cross_compiler = "aarch64-linux-android24-clang",
    },
    {
        .name = "x86_64-windows",
        .triple = "x86_64-pc-windows-msvc",
        .aliases = "x86_64-windows-msvc",
        .architecture = ARCHITECTURE_X86_64,
        .format = FORMAT_COFF,
        .is_msvc = true,
        .cross_compiler = "clang --target=x86_64-pc-windows-msvc -fuse-ld=lld",
    },
    {
        .name = "x86_64-mingw",
        .triple = "x86_64-w64-windows-gnu",
        .aliases = "x86_64-w64-mingw32 x86_64-pc-windows-gnu",
        .architecture = ARCHITECTURE_X86_64,
        .format = FORMAT_COFF,
        .cross_compiler = "x86_64-w64-mingw32-gcc",
    },
    {
        .name = "cortex-m4",
        .triple = "thumbv7em-unknown-none-eabihf",
        .aliases = "",
        .architecture = ARCHITECTURE_CORTEX_M,
        .format = FORMAT_ELF,
        .cross_compiler = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard",
    },
    {
        .name = "cortex-m7",
        .triple = "thumbv7em-unknown-none-eabihf",
        .aliases = "",
        .architecture = ARCHITECTURE_CORTEX_M,
        .format = FORMAT_ELF,
        .cross_compiler = "arm-none-eabi-gcc -mcpu=cortex-m7 -mthumb -mfloat-abi=hard",
    },
    {
        .name = "cortex-m55",
        .triple = "thumbv8.1m.main-unknown-none-eabihf",
        .aliases = "",
        .architecture = ARCHITECTURE_CORTEX_M,
        .format = FORMAT_ELF,
        .cross_compiler = "arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard",
    },
};

#ifdef __aarch64__
static const platform *const host = &platforms[ARCHITECTURE_AARCH64];
#else
static const platform *const host = &platforms[ARCHITECTURE_X86_64];
#endif

const platform *platform_find(const char *name, text *error) {
    if (!name || strcmp(name, "native") == 0) return host;
    for (const platform *p = platforms; p < platforms + COUNT_OF(platforms); p++)
        if (text_has_word(p->name, name) || text_has_word(p->triple, name) ||
            text_has_word(p->aliases, name))
            return p;
    text_printf(error, "there is no target '%s'; the known ones are native", name);
    for (size_t i = 0; i < COUNT_OF(platforms); i++)
        text_printf(error, ", %s", platforms[i].name);
    return NULL;
}

bool platform_is_host(const platform *system) {
    return system == host;
}
