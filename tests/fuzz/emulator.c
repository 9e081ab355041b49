#define _GNU_SOURCE /* for memfd_create */
#include "tests/fuzz/emulator.h"

#include <llvm-c/Core.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/builder.h"
#include "driver/compile.h"
#include "tests/fuzz/guest.h"

/* The files are in memory and have no names, so a crash leaves nothing behind. */
static struct {
    bool has_started;
    int channel;
    bool has_library;
    char object[32], library[32];
} guest;

bool emulator_is_built(void) {
    return *GUEST_PATH;
}

/* `input` becomes the child's standard input. It ends when this process does. */
static pid_t spawn(const char *const *words, int input) {
    pid_t child = fork();
    if (child) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input, STDIN_FILENO);
    execv(*words, (char *const *)words);
    _exit(127);
}

static bool start_guest(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
    snprintf(guest.object, sizeof guest.object, "/proc/self/fd/%d", memfd_create("object", 0));
    snprintf(guest.library, sizeof guest.library, "/proc/self/fd/%d", memfd_create("library", 0));
    guest.channel = ends[0];
    const char *words[] = {GUEST_EMULATOR, "-cpu",     "max",         "-L",
                           GUEST_ROOT,     GUEST_PATH, guest.library, NULL};
    guest.has_started = spawn(words, ends[1]) > 0;
    close(ends[1]);
    return guest.has_started;
}

bool emulator_call(call_record *call) {
    return send_bytes(guest.channel, call, call->bytes) &&
           receive_bytes(guest.channel, call, call->bytes);
}

/* The guest calls the entries that the JIT would, since their form is the same for every graph. */
static void expose_entries(compilation *c) {
    LLVMModuleRef module = machine_codegen(c->machine)->module;
    LLVMSetLinkage(LLVMGetNamedGlobal(module, GUEST_MODULE "_program"), LLVMExternalLinkage);
    for (size_t i = 0; i < c->function_count; i++) {
        const char *name = text_format(c->memory, GUEST_MODULE ".%s", c->functions[i].name);
        LLVMSetLinkage(LLVMGetNamedFunction(module, name), LLVMExternalLinkage);
    }
}

static void link_library(compilation *c, text *error) {
    expose_entries(c);
    define_data(c->machine, &c->plan, true);
    if (!compilation_dump(c, error) || !machine_write_object(c->machine, guest.object, error))
        return;
    const char *words[] = {GUEST_LINKER,  "-shared",    "-Bsymbolic", "-o",
                           guest.library, guest.object, NULL};
    int status;
    pid_t linker = spawn(words, STDIN_FILENO);
    if (linker < 0 || waitpid(linker, &status, 0) < 0 || status)
        text_printf(error, "the object does not link");
}

bool emulator_load(kt_graph *errors, const ir_function *functions, size_t count, const char *cpu,
                   bool fast_math) {
    compilation c = {errors,
                     functions,
                     count,
                     *KT_COMPILE(.cpu = cpu, .fast_math = fast_math),
                     platform_find("aarch64-linux", NULL),
                     {GUEST_MODULE, .is_object = true},
                     link_library};
    call_record reload = {sizeof reload};
    if (guest.has_library) emulator_call(&reload); /* before the linker overwrites it */
    if (!guest.has_started && !start_guest())
        ir_fail(errors, "cannot start the emulator");
    else if (compilation_run(&c) && (!emulator_call(&reload) || *reload.error))
        ir_fail(errors, "the guest cannot load the code: %s", reload.error);
    guest.has_library = !ir_failed(errors);
    return !ir_failed(errors);
}
