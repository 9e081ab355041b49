#include "driver/profile.h"

#include <stdatomic.h>
#include <time.h>

#include "driver/dot.h"

typedef struct profile_line {
    kt_kernel_profile facts;
    _Atomic int64_t runs, nanoseconds;
} profile_line;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void stop(void *watched, int64_t started) {
    profile_line *line = watched;
    line->nanoseconds += now() - started;
    line->runs++;
}

static double count_flops(const kernel *k) {
    double outer = (double)dim_highest(k->dims, kernel_points(k, false)), flops = 0;
    double inner = outer * (double)dim_highest(k->dims, kernel_points(k, true));
    const bool *is_inner = kernel_inner_values(k);
    for (size_t id = 1; id < k->values.count; id++)
        if (k->values.items[id].kind >= VALUE_OP && dtype_is_float(k->values.items[id].dtype) &&
            !(is_inner[id] && k->is_contraction))
            flops += is_inner[id] ? inner : outer;
    /* A product counts its multiplications and additions, of bytes too, but not its decoding. */
    return flops + (k->is_contraction ? 2 * inner : 0);
}

/* A buffer counts as no more than the kernel can reach of it. */
static double count_bytes(const program *p, const kernel *k) {
    const loop_set *loops = kernel_dependences(k);
    double total = 0;
    for (size_t id = 1; id < k->values.count; id++) {
        const buffer *from = k->values.items[id].buffer;
        if (!from) continue;
        double reached = (double)kt_dtype_size(from->dtype);
        for (size_t i = 0; i < k->loops.count; i++)
            if (has_loop(loops[id], i))
                reached *= (double)dim_highest(k->dims, k->loops.items[i].extent);
        total += MIN(reached, (double)buffer_bytes(p, from));
    }
    FOR_EACH (s, k->stores)
        total += (double)kt_dtype_size(s->buffer->dtype) *
                 (double)dim_highest(k->dims, kernel_points(k, false));
    return total;
}

static void count_repeats(profile *kernels, const block *steps, double repeats) {
    const program *p = kernels->current;
    FOR_EACH (s, *steps) {
        map_put_at(p->memory, &kernels->repeats, *s,
                   arena_copy(p->memory, &repeats, 1, sizeof repeats));
        bool is_counted = (*s)->kind == STEP_SCAN || (*s)->kind == STEP_CHAIN;
        double trips = is_counted ? (double)dim_highest(p->dims, (*s)->count) : 1;
        for (int i = 0; i < 2; i++)
            count_repeats(kernels, &(*s)->blocks[i], repeats * trips);
    }
}

static void begin_program(profile *kernels, const program *p) {
    kernels->current = p;
    kernels->repeats = (map){0};
    count_repeats(kernels, &p->prepare, 0);
    count_repeats(kernels, &p->body, 1);
    if (kernels->is_timed) dot_print_program(&kernels->drawing, p);
}

static void *watch(void *context, const program *p, const step *s) {
    profile *kernels = context;
    if (kernels->current != p) begin_program(kernels, p);
    if (!s->kernel && s->kind != STEP_SORT && s->kind != STEP_CALL) return NULL;
    text description = {kernels->memory};
    step_describe(&description, p, s);
    profile_line *line = NEW(kernels->memory, profile_line);
    line->facts = (kt_kernel_profile){
        arena_string(kernels->memory, p->function.name), text_string(&description),
        s->kernel ? count_flops(s->kernel) : 0, s->kernel ? count_bytes(p, s->kernel) : 0};
    const double *repeats = map_get_at(&kernels->repeats, s);
    line->facts.repeats = repeats ? *repeats : 1;
    PUSH(kernels->memory, kernels->lines, line);
    return kernels->is_timed ? line : NULL;
}

step_timer profile_timer(profile *kernels) {
    kernels->drawing.memory = kernels->memory;
    return (step_timer){watch, kernels, now, stop};
}

void profile_finish(profile *kernels) {
    if (!kernels->is_timed) return;
    text whole = {kernels->memory};
    text_printf(&whole,
                "digraph kernels {\n  graph [fontname=Helvetica, labeljust=l, color=gray50]\n"
                "  node [fontname=Helvetica, fontsize=11, style=filled, fillcolor=white]\n"
                "  edge [color=gray40]\n%s}\n",
                text_string(&kernels->drawing));
    kernels->drawing = whole;
}

bool profile_read(const profile *kernels, size_t index, kt_kernel_profile *line) {
    if (index >= kernels->lines.count) return false;
    const profile_line *kept = kernels->lines.items[index];
    *line = kept->facts;
    line->runs = kept->runs;
    line->seconds = (double)kept->nanoseconds * 1e-9;
    return true;
}
