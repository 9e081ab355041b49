#include "tests/fuzz/guests/guest.h"

#include <stdlib.h>

static kt_status enter(runner *r, void *const *arguments) {
    const guest_code *code = r->code;
    return code->entries[r->call->function_number](r->instance, r->call->sizes, arguments);
}

static void open_instance(runner *r, call_record *reply) {
    const char *error = NULL;
    kt_open_options options = runner_begin(r, NULL);
    options.error = &error;
    r->instance = kt_rt_open(((const guest_code *)r->code)->program, &options);
    snprintf(reply->error, sizeof reply->error, "%s", error ? error : "");
}

static void close_instance(runner *r) {
    kt_rt_close(r->instance);
    runner_end(r);
    r->instance = NULL;
}

/* NULL if the fuzzer has gone. */
static call_record *receive_record(void) {
    uint32_t bytes;
    if (!guest_receive(&bytes, sizeof bytes)) return NULL;
    call_record *call = calloc(1, bytes);
    if (!call) abort();
    call->bytes = bytes;
    if (guest_receive((char *)call + sizeof bytes, bytes - sizeof bytes)) return call;
    free(call);
    return NULL;
}

bool guest_serve(const guest_code *code) {
    runner r = {enter, (void *)code};
    bool is_heard;
    do {
        call_record *call = receive_record();
        if (!call) return false;
        if (*call->function)
            runner_call(&r, call);
        else if (r.instance)
            close_instance(&r);
        else
            open_instance(&r, call);
        is_heard = guest_send(call, call->bytes);
        free(call);
    } while (is_heard && r.instance);
    return is_heard;
}
