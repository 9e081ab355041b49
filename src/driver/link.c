/* Command lines for the C compiler: the one that a user is to run, and the one for a library. */
#define _GNU_SOURCE /* dladdr */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/object.h"

/* Appends a space, and `flag` with a path, as one word of the shell. */
static void print_path(text *out, const char *flag, const char *start, const char *rest) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-";
    const char *path = text_format(out->memory, "%s%s%s", *start == '-' ? "./" : "", start, rest);
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    text_printf(out, " %s%s", flag, quote);
    for (; *path; path++)
        text_printf(out, *path == '\'' ? "%c\\''" : "%c", *path);
    text_printf(out, "%s", quote);
}

static bool is_on_path(arena *memory, const char *name) {
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        if (access(text_format(memory, "%.*s/%s", length, folder, name), X_OK) == 0) return true;
        folder += length;
    }
    return false;
}

/* Plain `clang` may be older than the LLVM that wrote the code, so that one's own comes first. */
static const char *with_matching_clang(arena *memory, const char *command) {
    static const char clang[] = "clang";
    if (strncmp(command, clang, strlen(clang)) != 0) return command;
    const char *matching = text_format(memory, "%s-%u", clang, llvm_major_version());
    return is_on_path(memory, matching)
               ? text_format(memory, "%s%s", matching, command + strlen(clang))
               : command;
}

static const char *usual_compiler(const emission *e) {
    const platform *system = e->c.system;
    bool is_host = platform_is_host(system);
    const char *command = is_host ? "cc" : system->cross_compiler;
    if (e->options.emit == KT_EMIT_LLVM && !platform_is_bare(system))
        command = is_host ? "clang" : text_format(e->c.memory, "clang --target=%s", system->triple);
    return with_matching_clang(e->c.memory, command);
}

/* For Arm's MPS boards, which QEMU emulates. Another board has its own start and linker script. */
static const char *board_flags(const emission *e) {
    enum { STACK_FOR_MAIN = 4096 };
    return text_format(e->c.memory,
                       " -lm -O2 -ffunction-sections -Wl,--gc-sections,-z,noexecstack"
                       " --specs=picolibc.specs --oslib=semihost --crt0=semihost"
                       " -Wl,--defsym=__flash=0,--defsym=__flash_size=512K"
                       ",--defsym=__ram=0x20000000,--defsym=__ram_size=512K"
                       ",--defsym=__stack_size=%" PRId64,
                       round_up((int64_t)e->report.stack_bytes + STACK_FOR_MAIN, 1024));
}

/* WebAssembly's stack is small unless the link says otherwise, and only when it comes first does an
 * overflow trap. Some Android devices have pages of 16 KB. */
static const char *last_flags(const emission *e) {
    const platform *system = e->c.system;
    if (platform_is_bare(system)) return board_flags(e);
    if (system->format == FORMAT_WASM) return " -Wl,--stack-first,-z,stack-size=1048576";
    if (system->is_android) return " -lm -pthread -Wl,-z,max-page-size=16384";
    if (system->format == FORMAT_MACH_O) return " -pthread";
    return system->format == FORMAT_ELF ? " -lm -pthread" : "";
}

const char *library_ending(const platform *system) {
    if (system->format == FORMAT_WASM) return ".wasm";
    if (system->format == FORMAT_COFF) return ".dll";
    return system->format == FORMAT_MACH_O ? ".dylib" : ".so";
}

/* Absolute, since the loader would take any other from the folder that the program is run in. */
static void print_search_path(text *line, const char *folder) {
    char absolute[PATH_MAX];
    if (realpath(folder, absolute)) folder = absolute;
    print_path(line, strchr(folder, ',') ? "-Xlinker -rpath -Xlinker " : "-Wl,-rpath,", folder, "");
}

/* Windows looks for a DLL beside the program, and Android among the libraries of the app. */
static void print_use_of_library(text *line, const emission *e, const char *folder) {
    const platform *system = e->c.system;
    print_path(line, "", e->path, e->c.plan.is_dll ? ".lib" : library_ending(system));
    if (e->c.plan.is_dll)
        print_path(line, "-o ", e->folder, "main.exe");
    else if (system->is_android)
        text_printf(line, "%s", last_flags(e));
    else
        print_search_path(line, folder);
}

static bool has_file(arena *memory, const char *folder, const char *name) {
    return access(text_format(memory, "%s/%s", folder, name), R_OK) == 0;
}

/* Cuts the last name off an absolute path. False at the root. */
static bool go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) *slash = '\0';
    return slash;
}

/* An installed runtime lies beside this library, wherever that has been moved. The headers are in
 * that folder too in a Python package, and otherwise above it, as above lib/x86_64-linux-gnu. */
static bool print_installed_runtime(text *line) {
    static const char archive[] = "libkeratin-rt.a";
    Dl_info library;
    char folder[PATH_MAX];
    if (!dladdr(archive, &library) || !realpath(library.dli_fname, folder) || !go_up(folder) ||
        !has_file(line->memory, folder, archive))
        return false;
    char *prefix = arena_string(line->memory, folder);
    while (!has_file(line->memory, prefix, "include/keratin/runtime.h"))
        if (!go_up(prefix)) return false;
    print_path(line, "-I", prefix, "/include");
    print_path(line, "-L", folder, "");
    text_printf(line, " -lkeratin-rt");
    return true;
}

const char *link_line(const emission *e) {
    text line = {e->c.memory};
    if (e->options.shared && e->c.system->format == FORMAT_WASM) {
        text_printf(&line, "import {open} from \"%s%s.mjs\";", *e->path == '/' ? "" : "./",
                    e->path);
        return line.chars;
    }
    const char *folder = *e->folder ? e->folder : ".";
    /* Only GCC knows the C library of a microcontroller, so there Clang makes an object first. */
    bool compiles_first = e->options.emit == KT_EMIT_LLVM && platform_is_bare(e->c.system);
    if (compiles_first) {
        text_printf(&line, "%s --target=%s -mcpu=%s -O1 -c",
                    with_matching_clang(e->c.memory, "clang"), e->c.system->triple,
                    e->c.system->name);
        print_path(&line, "", e->code, "");
        print_path(&line, "-o ", e->path, ".o");
        text_printf(&line, " && ");
    }
    text_printf(&line, "%s main.c", usual_compiler(e));
    print_path(&line, "-I", folder, "");
    if (e->options.shared) {
        print_use_of_library(&line, e, folder);
        return line.chars;
    }
    print_path(&line, "", compiles_first ? e->path : e->code, compiles_first ? ".o" : "");
    if (e->options.with_runtime)
        print_path(&line, "", e->folder, "keratin_rt.c");
    else if (!print_installed_runtime(&line))
        text_printf(&line, " $(pkg-config --cflags --libs keratin-rt)");
    text_printf(&line, "%s", last_flags(e));
    return line.chars;
}

/* Keeps the start of what the command prints. */
static bool run_command(const char *command, text *output) {
    FILE *pipe = popen(command, "r");
    if (!pipe) return false;
    for (char line[256]; fgets(line, sizeof line, pipe);)
        text_printf(output, "%s", line);
    return pclose(pipe) == 0;
}

/* MSVC's linker writes the import library unasked. Elsewhere, the host defines the custom ops. */
static void print_library_flags(text *line, const emission *e) {
    const platform *system = e->c.system;
    const char *name = e->c.plan.name;
    if (system->format == FORMAT_WASM) { /* no main; JavaScript has the ops, and allocates */
        text_printf(line, " -mexec-model=reactor -fvisibility=hidden -Wl,--strip-debug"
                          ",--import-undefined,--export-dynamic,--export=malloc,--export=free");
        return;
    }
    text_printf(line, " -shared");
    if (system->is_msvc) return;
    if (e->c.plan.is_dll) {
        print_path(line, "-Xlinker --out-implib -Xlinker ", e->drafts.folder,
                   text_format(e->c.memory, "/%s.lib", name));
        return;
    }
    text_printf(line, " -fPIC -fvisibility=hidden");
    if (system->format == FORMAT_MACH_O)
        text_printf(line, " -Wl,-install_name,@rpath/%s.dylib,-undefined,dynamic_lookup", name);
    else
        text_printf(line, " -Wl,-soname,%s.so", name);
}

/* The runtime inside stays hidden, so that the library exports only the model's names. */
bool link_shared_library(const emission *e, const char *library, text *error) {
    const char *compiler = getenv("CC");
    if (!compiler || !*compiler) compiler = usual_compiler(e);
    text line = {e->c.memory};
    text_printf(&line, "%s -O2 -DKT_API=", compiler);
    print_library_flags(&line, e);
    print_path(&line, "-o ", library, "");
    print_path(&line, "", e->drafts.folder, text_format(e->c.memory, "/%s.o", e->c.plan.name));
    print_path(&line, "", e->drafts.folder, "/keratin_rt.c");

    text *output = SHORT_TEXT(600);
    text_printf(&line, "%s 2>&1", last_flags(e));
    if (run_command(line.chars, output)) return true;
    text_printf(error, "'%s' cannot link '%s': %s", compiler, library, text_string(output));
    return false;
}
