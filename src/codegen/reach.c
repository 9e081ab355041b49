#include "codegen/reach.h"

#include <inttypes.h>

#include "codegen/index.h"

static void require_small(const program *p, int64_t amount, const char *unit, const char *kind,
                          const char *name) {
    if (amount > MOST_NARROW_INDEX)
        ir_fail(p->function.graph,
                "%s%s%s%s has up to %" PRId64 " %s, but a 32-bit target allows %d", kind,
                name ? " '" : "", name ? name : "", name ? "'" : "", amount, unit,
                MOST_NARROW_INDEX);
}

static void require_small_buffer(const program *p, const buffer *b) {
    int64_t count = MIN(dim_highest(p->dims, b->count), DIM_LIMIT / 8);
    int64_t bytes = count * (int64_t)kt_dtype_size(b->dtype);
    kt_list inputs = p->function.body->parameters;
    if (b->home == HOME_VARIABLE)
        require_small(p, bytes, "bytes", "variable", b->source->text);
    else if (b->home == HOME_ARGUMENT && b->place < (int64_t)inputs.count)
        require_small(p, bytes, "bytes", "input", inputs.items[b->place]->text);
    else if (b->home == HOME_ARGUMENT)
        require_small(p, bytes, "bytes",
                      text_format(p->memory, "output %zu", (size_t)b->place - inputs.count), NULL);
    else if (b->home == HOME_CONSTANT)
        require_small(p, bytes, "bytes", "a constant", NULL);
}

/* A loop over a broadcast can be longer than any buffer. */
static void require_short_loops(const program *p, const block *steps) {
    FOR_EACH (each, *steps) {
        const step *s = *each;
        if (s->kind == STEP_SCAN)
            require_small(p, dim_highest(p->dims, s->count), "steps", "a scan", NULL);
        if (s->kind == STEP_KERNEL)
            FOR_EACH (l, s->kernel->loops)
                require_small(p, dim_highest(p->dims, l->extent), "steps", "a loop of",
                              ir_ops[s->kernel->node->op].name);
        for (size_t i = 0; i < COUNT_OF(s->blocks); i++)
            require_short_loops(p, &s->blocks[i]);
    }
}

void require_narrow_indices(const program *p) {
    FOR_EACH (b, p->buffers)
        if (!(*b)->storage) require_small_buffer(p, *b);
    require_small(p, p->workspace_bytes + p->scratch_bytes + p->derived_bytes, "bytes",
                  "the workspace", NULL);
    FOR_EACH (named, p->function.graph->named_sizes) {
        const dim_expr *size = dim_expr_of(p->dims, *named);
        require_small(p, size->highest, "elements", "size", size->name);
    }
    require_short_loops(p, &p->prepare);
    require_short_loops(p, &p->body);
}
