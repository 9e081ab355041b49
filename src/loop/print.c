/* Programs as text, for dumps and for the profile. */
#include <inttypes.h>

#include "loop/program.h"

static void print_access(text *out, const kernel *k, const buffer *b, kt_dim index,
                         value_id shift) {
    text_printf(out, "b%zu[", b->id);
    dim_print(out, k->dims, index);
    if (shift) text_printf(out, " + v%d", shift);
    text_printf(out, "]");
}

static void print_value(text *out, const kernel *k, const value *v) {
    switch (v->kind) {
    case VALUE_CONSTANT: text_printf(out, "%g", scalar_to_double(v->dtype, v->constant)); break;
    case VALUE_INDEX: dim_print(out, k->dims, v->index); break;
    case VALUE_IN_RANGE:
        text_printf(out, "0 <= %s < %s", DIM_TEXT(k->dims, v->index), DIM_TEXT(k->dims, v->limit));
        break;
    case VALUE_LOAD:
        print_access(out, k, v->buffer, v->index, v->operands[LOAD_SHIFT]);
        if (v->operands[LOAD_GUARD]) text_printf(out, " if v%d", v->operands[LOAD_GUARD]);
        break;
    default:
        if (v->kind != VALUE_OP)
            text_printf(out, v->kind == VALUE_REDUCE ? "reduce " : "subtotal ");
        text_printf(out, "%s", ir_ops[v->op].name);
        for (int i = 0; i < 3 && v->operands[i]; i++)
            text_printf(out, " v%d", v->operands[i]);
    }
}

static void print_kernel(text *out, const kernel *k, int indent) {
    for (int i = 0; i < (int)k->loops.count; i++) {
        const loop *l = &k->loops.items[i];
        text_printf(out, "%*s%s %s", indent, "",
                    l->is_in_subtotal ? "within"
                    : l->reduces      ? "over"
                                      : "for",
                    DIM_TEXT(k->dims, l->symbol));
        if (l->tile > 1) text_printf(out, "*%d+%s", l->tile, DIM_TEXT(k->dims, l->inner));
        text_printf(out, " < %s", DIM_TEXT(k->dims, l->extent));
        if (l->is_in_lane) text_printf(out, ", in each lane");
        if (i == k->vector_loop) text_printf(out, ", %d lanes", k->lanes);
        text_printf(out, "%s\n", i < k->task_loops ? ", on threads" : "");
    }
    for (size_t id = 1; id < k->values.count; id++) {
        text_printf(out, "%*sv%zu: %s = ", indent, "", id,
                    dtype_short_name(k->values.items[id].dtype));
        print_value(out, k, &k->values.items[id]);
        text_printf(out, "\n");
    }
    FOR_EACH (s, k->stores) {
        text_printf(out, "%*s", indent, "");
        print_access(out, k, s->buffer, s->index, s->shift);
        text_printf(out, " = v%d\n", s->value);
    }
}

static void print_buffers(text *out, const char *label, buffer_list buffers) {
    FOR_EACH (b, buffers)
        text_printf(out, "%s b%zu", b == buffers.items ? label : "", (*b)->id);
}

static void print_block(text *out, const program *p, const block *steps, int indent) {
    static const char *const names[] = {"kernel", "sort", "check", "print", "call",   "alias",
                                        "cond",   "scan", "chain", "loop",  "measure"};
    FOR_EACH (item, *steps) {
        const step *s = *item;
        text_printf(out, "%*s%s", indent, "", names[s->kind]);
        if (s->kind == STEP_SCAN || s->kind == STEP_CHAIN)
            text_printf(out, " %s < %s", DIM_TEXT(p->dims, s->symbol), DIM_TEXT(p->dims, s->count));
        if (s->kind == STEP_MEASURE)
            text_printf(out, " %s", DIM_TEXT(p->dims, ir_single(s->node->measure.value)));
        print_buffers(out, " of", s->inputs);
        print_buffers(out, " carrying", s->carries);
        print_buffers(out, " to", s->outputs);
        text_printf(out, "%s%s\n", *s->node->scope ? " in " : "", s->node->scope);
        if (s->kernel) print_kernel(out, s->kernel, indent + 4);
        if (s->kernel && s->kernel->undo) {
            text_printf(out, "%*son a later failure\n", indent, "");
            print_kernel(out, s->kernel->undo, indent + 4);
        }
        print_block(out, p, &s->blocks[0], indent + 4);
        if (s->blocks[1].count) text_printf(out, "%*s%s\n", indent, "", s->flag ? "do" : "else");
        print_block(out, p, &s->blocks[1], indent + 4);
    }
}

static void print_buffer(text *out, const program *p, const buffer *b) {
    static const char *const homes[] = {"workspace", "scratch",  "derived",
                                        "argument",  "variable", "constant"};
    text_printf(out, "b%zu: %s[%s] ", b->id, dtype_short_name(b->dtype),
                DIM_TEXT(p->dims, b->count));
    if (b->storage)
        text_printf(out, "in b%zu at %s\n", b->storage->id, DIM_TEXT(p->dims, b->offset));
    else if (b->home == HOME_VARIABLE)
        text_printf(out, "variable %s%s\n", b->source->text, is_packed_weight(b) ? ", packed" : "");
    else
        text_printf(out, "%s %" PRId64 "\n", homes[b->home], b->place);
}

void program_print(text *out, const program *p) {
    bool *is_used = NEW_ARRAY(p->memory, bool, p->buffers.count);
    step whole = {.blocks = {p->prepare, p->body}};
    buffer_list used[] = {step_reads(p, &whole), step_writes(p, &whole)};
    for (int i = 0; i < 2; i++)
        FOR_EACH (b, used[i])
            is_used[(*b)->id] = is_used[buffer_root(*b)->id] = true;
    if (p->workspace_bytes)
        text_printf(out, "workspace of %" PRId64 " bytes, with at most %" PRId64 " live\n",
                    p->workspace_bytes, p->live_bytes);
    FOR_EACH (b, p->buffers)
        if (is_used[(*b)->id]) print_buffer(out, p, *b);
    if (p->prepare.count) text_printf(out, "prepare %s\n", p->function.name);
    print_block(out, p, &p->prepare, 4);
    text_printf(out, "function %s\n", p->function.name);
    print_block(out, p, &p->body, 4);
}

/* One that changes from part to part, as in a chain, shows as its bound: "..8". */
static void describe_extent(text *out, const dim_pool *dims, kt_dim extent) {
    const dim_expr *expr = dim_expr_of(dims, extent);
    if (expr && expr->has_index)
        text_printf(out, "..%" PRId64, expr->highest);
    else
        dim_print(out, dims, extent);
}

void step_describe(text *out, const program *p, const step *s) {
    const kernel *k = s->kernel;
    if (*s->node->scope) text_printf(out, "%s: ", s->node->scope);
    if (!k) {
        text_printf(out, "%s", ir_ops[s->node->op].name);
        return;
    }
    bool is_reduction = kernel_parallel_loops(k) < k->loops.count;
    text_printf(out, "%s ", k->is_contraction ? "contract" : is_reduction ? "reduce" : "map");
    FOR_EACH (l, k->loops) {
        bool starts_reduction = l->reduces && (l == k->loops.items || !l[-1].reduces);
        if (starts_reduction || l != k->loops.items) text_printf(out, starts_reduction ? "|" : "x");
        describe_extent(out, p->dims, l->extent);
        if (l->tile > 1)
            text_printf(out, "/%d%s", l->tile, l - k->loops.items == k->vector_loop ? "v" : "");
    }
    bool seen[OP_COUNT] = {0};
    FOR_EACH (v, k->values) {
        if (v->kind < VALUE_OP || seen[v->op]) continue;
        seen[v->op] = true;
        text_printf(out, " %s", ir_ops[v->op].name);
    }
}
