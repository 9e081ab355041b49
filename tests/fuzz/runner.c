#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests/fuzz/runner.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/internal.h"
#include "support/common.h"

#ifdef __linux__
#include <pthread.h>
#include <sys/mman.h>
#endif

/* Only the start of an instance is ever touched, since its blocks move behind fences. */
enum { WORKERS = 3, INSTANCE_BYTES = 1 << 30 };

/* In one call. Watching a loop copies the workspace twice. */
enum { MOST_WATCHED_LOOPS = 32 };

int fuzz_reverse_elements(const kt_op_call *call) {
    size_t size = kt_dtype_size(call->inputs->dtype), bytes = kt_buffer_bytes(call->inputs);
    for (size_t at = 0; at < bytes; at += size)
        memcpy((char *)call->outputs->data + at, (char *)call->inputs->data + bytes - size - at,
               size);
    return 0;
}

/* Threads */

typedef struct {
    kt_task *task;
    void *context;
    int64_t begin, end, worker;
} share;

static void *run_share(void *given) {
    const share *s = given;
    s->task(s->context, s->begin, s->end, s->worker);
    return NULL;
}

/* Where no thread starts, the halves take turns. */
static void run_halves(kt_task *task, void *context, int64_t count) {
    share first = {task, context, 0, count / 2, 0}, second = {task, context, count / 2, count, 1};
#ifdef __linux__
    pthread_t other;
    if (!pthread_create(&other, NULL, run_share, &second)) {
        run_share(&first);
        pthread_join(other, NULL);
        return;
    }
#endif
    run_share(&second);
    run_share(&first);
}

static void run_backward(const share *s) {
    for (int64_t end = s->end; end > 0; end -= 1 + end % 2)
        s->task(s->context, MAX(end - 1 - end % 2, 0), end, end % WORKERS);
}

static unsigned char *copy_of(const void *data, size_t bytes) {
    return memcpy(malloc(bytes), data, bytes);
}

/* Tasks that share a temporary give the right result in any order, and fail only if they happen to
 * run at once. So this looks for bytes that the last task changed, and another changed again. */
static bool tasks_collide(const runner *r, const share *all) {
    const unsigned char *workspace = (const unsigned char *)r->instance->frame.workspace;
    size_t bytes = r->instance->program->workspace_bytes;
    unsigned char *before = copy_of(workspace, bytes);
    all->task(all->context, all->end - 1, all->end, 0);
    unsigned char *between = copy_of(workspace, bytes);
    run_backward(&(share){all->task, all->context, 0, all->end - 1});
    bool collide = false;
    for (size_t line = 0; line < bytes; line += KT_RT_ALIGNMENT) {
        size_t end = MIN(line + KT_RT_ALIGNMENT, bytes);
        if (!memcmp(before + line, between + line, end - line)) continue;
        for (size_t i = line; i < end; i++)
            collide |= before[i] != between[i] && between[i] != workspace[i];
    }
    free(before);
    free(between);
    return collide;
}

static void parallel_for(void *user, kt_task *task, void *context, int64_t count) {
    call_record *call = ((runner *)user)->call;
    call->parallel_loops++;
    if (call->sharing == BACKWARD_ON_THREE) {
        share all = {task, context, 0, count};
        if (count > 1 && call->parallel_loops <= MOST_WATCHED_LOOPS &&
            ((runner *)user)->instance->program->workspace_bytes)
            call->has_race |= tasks_collide(user, &all);
        else
            run_backward(&all);
    } else if (call->sharing == ON_TWO_THREADS) {
        run_halves(task, context, count);
    } else {
        task(context, 0, count, 0);
    }
}

/* The instance */

kt_open_options runner_begin(runner *r, kt_store *store) {
    static void *memory; /* NULL, for the heap, where untouched pages are not free */
#ifdef __linux__
    if (!memory)
        memory = mmap(NULL, INSTANCE_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) abort();
#endif
    r->instance = memory;
    return *KT_OPEN(.threads = WORKERS, .store = store, .parallel_for = parallel_for,
                    .parallel_user = r, .memory = memory, .memory_bytes = INSTANCE_BYTES);
}

void runner_end(runner *r) {
    if (r->derived.pages) fenced_free(&r->derived);
}

/* Calling */

/* Memory that a call must not rely on starts as other rubbish for each way of sharing. */
static fenced new_block(const call_record *call, size_t bytes, size_t alignment) {
    static const unsigned char fills[SHARING_COUNT] = {0xff, 0x7b, 0};
    return fenced_new(bytes, alignment, call->at_end, fills[call->sharing]);
}

/* The derived block is the only one that outlasts a call, so it takes its contents along. */
static bool move_derived(runner *r) {
    fenced old = r->derived;
    r->derived = new_block(r->call, r->instance->program->derived_bytes, KT_RT_ALIGNMENT);
    r->instance->frame.derived = r->derived.data;
    if (!old.pages) return true;
    memcpy(r->derived.data, old.data, old.bytes);
    return fenced_free(&old);
}

/* The store's own copy of a variable; NULL if the code does not use it, or reads it in a layout
 * that the runtime keeps. */
static void *bind_variable(runner *r, size_t slot, void *place) {
    const kt_rt_program *program = r->instance->program;
    const call_slot *s = &r->call->slots[slot];
    for (int64_t i = 0; i < program->variable_count; i++) {
        if (strcmp(program->variables[i].name, s->name) != 0) continue;
        kt_array *array = kt_store_find(r->instance->store, s->name);
        void *held = kt_rt_array_borrow(array, false);
        /* Setting a variable to what it holds would hide a stale derived buffer. */
        if (memcmp(held, place, s->bytes) != 0)
            kt_store_set(r->instance->store, s->name, place, s->bytes);
        kt_rt_array_return(array, false);
        if (program->variables[i].layout) return NULL;
        r->instance->frame.variables[i] = place;
        return held;
    }
    return NULL;
}

void runner_call(runner *r, call_record *call) {
    const kt_rt_program *program = r->instance->program;
    size_t count = call->slot_count, first_variable = call->input_count + call->output_count;
    fenced *blocks = calloc(count + 2, sizeof *blocks);
    void **places = calloc(count + 1, sizeof *places); /* of a variable, the one in the store */
    r->call = call;
    call->is_intact = move_derived(r);
    for (size_t i = 0; i < count; i++) {
        bool is_variable = i >= first_variable;
        blocks[i] = new_block(call, call->slots[i].bytes, is_variable ? KT_RT_ALIGNMENT : 1);
        if (i < call->input_count || is_variable)
            memcpy(blocks[i].data, slot_data(call, i), blocks[i].bytes);
        places[i] = is_variable ? bind_variable(r, i, blocks[i].data) : blocks[i].data;
    }
    size_t first_state = call->input_count - call->shared_states;
    for (size_t i = first_state; i < call->input_count; i++)
        places[i + call->output_count] = places[i];
    blocks[count] = new_block(call, program->workspace_bytes, KT_RT_ALIGNMENT);
    blocks[count + 1] = new_block(call, WORKERS * program->scratch_bytes, KT_RT_ALIGNMENT);
    r->instance->frame.workspace = blocks[count].data;
    r->instance->frame.scratch = blocks[count + 1].data;

    call->status = r->enter(r, places);
    if (call->status != KT_OK)
        snprintf(call->error, sizeof call->error, "%s", kt_instance_error(r->instance));

    for (size_t i = 0; i < count; i++) {
        if (i < (call->status == KT_OK ? first_state : call->input_count))
            call->is_intact &= !memcmp(slot_data(call, i), blocks[i].data, blocks[i].bytes);
        else if (i >= first_variable)
            memcpy(slot_data(call, i), blocks[i].data, blocks[i].bytes);
        else if (i >= call->input_count && call->status == KT_OK)
            memcpy(slot_data(call, i), places[i], blocks[i].bytes);
        if (i >= first_variable && places[i]) memcpy(places[i], blocks[i].data, blocks[i].bytes);
    }
    for (size_t i = 0; i < count + 2; i++)
        call->is_intact &= fenced_free(&blocks[i]);
    call->is_intact &= move_derived(r);
    free(blocks);
    free(places);
}
