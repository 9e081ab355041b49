#define _GNU_SOURCE /* for memfd_create */
#include "tests/fuzz/emulator.h"

#include <limits.h>
#include <llvm-c/Core.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/builder.h"
#include "driver/compile.h"
#include "tests/fuzz/guests/socket.h"

#define MODULE_NAME "keratin"

typedef struct {
    char chars[PATH_MAX];
} path_text;

/* The files are in memory and have no names, so a crash leaves nothing behind. */
static struct {
    const platform *system; /* NULL until one has started */
    int channel;
    bool has_code;
    char object[32], code[32];
} guest;

static path_text guest_path(const char *platform_name) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, GUEST_FOLDER "/guest-%s", platform_name);
    return path;
}

bool emulator_is_built(const char *platform_name) {
    return access(guest_path(platform_name).chars, F_OK) == 0;
}

/* Starts the platform's script, with `input` as its standard input. It ends when this process
 * does. `second` may be NULL. */
static pid_t spawn(const char *action, const char *first, const char *second, int input) {
    pid_t child = fork();
    if (child) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input, STDIN_FILENO);
    path_text script;
    snprintf(script.chars, sizeof script.chars, GUEST_SCRIPTS "/%s.sh", guest.system->name);
    execl("/bin/sh", "sh", script.chars, action, guest_path(guest.system->name).chars, first,
          second, NULL);
    _exit(127);
}

static bool start_guest(const platform *system) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
    if (guest.system) {
        close(guest.channel);
    } else {
        snprintf(guest.object, sizeof guest.object, "/proc/self/fd/%d", memfd_create("object", 0));
        snprintf(guest.code, sizeof guest.code, "/proc/self/fd/%d", memfd_create("code", 0));
    }
    guest.system = system;
    guest.channel = ends[0];
    bool has_started = spawn("run", guest.code, NULL, ends[1]) > 0;
    close(ends[1]);
    return has_started;
}

bool emulator_call(call_record *call) {
    return send_bytes(guest.channel, call, call->bytes) &&
           receive_bytes(guest.channel, call, call->bytes);
}

/* A guest_code. It has the entries that the JIT would call, whose form is the same for any graph.
 */
static void list_entries(compilation *c) {
    codegen *cg = machine_codegen(c->machine);
    VECTOR(cg_value) items = {0};
    PUSH(c->memory, items, LLVMGetNamedGlobal(cg->module, MODULE_NAME "_program"));
    for (size_t i = 0; i < c->function_count; i++) {
        const char *name = text_format(c->memory, MODULE_NAME ".%s", c->functions[i].name);
        PUSH(c->memory, items, LLVMGetNamedFunction(cg->module, name));
    }
    cg_value list = cg_global(cg, LLVMConstArray2(cg_pointer_type(cg), items.items, items.count));
    LLVMSetLinkage(list, LLVMExternalLinkage);
    LLVMSetValueName(list, "fuzzed_code");
}

static void link_code(compilation *c, text *error) {
    list_entries(c);
    define_data(c->machine, &c->plan, true);
    if (!compilation_dump(c, error) || !machine_write_object(c->machine, guest.object, error))
        return;
    int status;
    pid_t linker = spawn("link", guest.object, guest.code, STDIN_FILENO);
    if (linker < 0 || waitpid(linker, &status, 0) < 0 || status)
        text_printf(error, "the object does not link");
}

bool emulator_load(kt_graph *errors, const ir_function *functions, size_t count,
                   const char *platform_name, const kt_compile_options *options) {
    const platform *system = platform_find(platform_name, NULL);
    compilation c = {errors,   functions, count, *options, system, {MODULE_NAME, .is_object = true},
                     link_code};
    call_record empty = {sizeof empty};
    if (guest.has_code) emulator_call(&empty); /* before the linker overwrites it */
    if (guest.system != system && !start_guest(system))
        ir_fail(errors, "cannot start the emulator");
    else if (compilation_run(&c) &&
             (!send_bytes(guest.channel, "\n", 1) || !emulator_call(&empty) || *empty.error))
        ir_fail(errors, "the guest cannot load the code: %s", empty.error);
    guest.has_code = !ir_failed(errors);
    return !ir_failed(errors);
}
