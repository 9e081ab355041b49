/* fuzz-guest LIBRARY: runs one compiled graph after another under the emulator, which then starts
 * only once. The socket is its standard input. */
#include "tests/fuzz/guest.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef int entry(kt_instance *instance, const int64_t *sizes, void *const *arguments);

static void *find(const runner *r, char separator, const char *name) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, GUEST_MODULE "%c%s", separator, name);
    return dlsym(r->code, symbol);
}

static kt_status enter(runner *r, void *const *arguments) {
    return ((entry *)find(r, '.', r->call->function))(r->instance, r->call->sizes, arguments);
}

static void unload(runner *r) {
    kt_rt_close(r->instance);
    runner_end(r);
    dlclose(r->code);
    r->code = NULL;
}

/* Returns the cause of a failure, or NULL. */
static const char *load(runner *r, const char *path) {
    *r = (runner){enter, dlopen(path, RTLD_NOW)};
    if (!r->code) return dlerror();
    const char *error = NULL;
    kt_open_options options = runner_begin(r, NULL);
    options.error = &error;
    r->instance = kt_rt_open(find(r, '_', "program"), &options);
    return error;
}

int main(int argc, char **argv) {
    runner r = {0};
    for (size_t bytes; argc == 2 && receive_bytes(STDIN_FILENO, &bytes, sizeof bytes);) {
        call_record *call = calloc(1, bytes);
        call->bytes = bytes;
        receive_bytes(STDIN_FILENO, (char *)call + sizeof bytes, bytes - sizeof bytes);
        if (*call->function) {
            runner_call(&r, call);
        } else if (r.code) {
            unload(&r);
        } else {
            const char *error = load(&r, argv[1]);
            snprintf(call->error, sizeof call->error, "%s", error ? error : "");
        }
        send_bytes(STDIN_FILENO, call, bytes);
        free(call);
    }
    return 0;
}
