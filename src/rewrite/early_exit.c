/* A bounded while_loop is a scan whose step is a branch on a flag, its gate. A step is idle if the
 * gate is false: it changes no carry and has no effect. Once false the gate stays so, and the scan
 * becomes a loop that ends there.
 *
 *     scan t < 1000 (x, running)              loop (x, xs, n) while n < 1000 and test x
 *         gate = running and test x               xs' = scatter xs, n, x
 *         x' = cond gate, f(x), x     =>          x' = f(x)
 *         running' = gate                     gates = less iota, n
 *         stack x and gate                    stack = select gates, xs, x
 *
 * Its gradient is a scan whose gates are a sequence, and becomes a loop over the same n steps. That
 * one reads `xs` itself, so the rest of a stack is never written unless something else reads it. */
#include "rewrite/passes.h"
#include "rewrite/simplify.h"

/* An output of a scan that has become a loop. */
typedef struct {
    kt_tensor *steps;   /* how many were not idle */
    kt_tensor *written; /* has the elements of those steps; NULL for the stack of the gate */
    kt_tensor *idle;    /* the element of each other step */
} short_stack;

typedef struct {
    ir_rewriter *r; /* its context maps each new output to its short_stack */
    kt_tensor *scan;
    const ir_region *body;
    size_t carries;
    kt_tensor *gate;
    kt_tensor *running; /* the carry that keeps a computed gate false */
    kt_tensor *steps;   /* or, for a gate that is a sequence, how many of them are true */
} gated_scan;

static kt_tensor *parameter_for(const gated_scan *s, size_t operand) {
    return s->body->parameters.items[1 + operand];
}

static const short_stack *short_sequence(const gated_scan *s, size_t operand) {
    const short_stack *stack = map_get_at(s->r->context, ir_input(s->scan, operand));
    return stack && stack->steps == s->steps ? stack : NULL;
}

static kt_tensor *flag(const gated_scan *s, bool value) {
    return ir_number(s->r->g, KT_BOOL, value);
}

/* One step, for a known gate */

static kt_tensor *take_known_branch(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    scalar condition;
    if (old->op == OP_cond && ir_is_uniform(ir_input(&draft, 0), &condition))
        return ir_tuple(r->g, ir_rewrite_inline(r, old->regions[!condition.u], KT_NO_TENSORS));
    return ir_rewrite_keep(r, old, draft);
}

/* The idle steps of a gradient add zeros to its sums. */
static kt_tensor *skip_zero_terms(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    for (size_t side = 0; side < 2 && old->op == OP_add; side++)
        if (is_everywhere(ir_input(&draft, side), 0)) return ir_input(&draft, !side);
    return take_known_branch(r, old, draft);
}

static kt_list inline_step(const gated_scan *s, ir_rewriter *step, bool gate) {
    if (s->running) ir_rewrite_as(step, ir_input(s->gate, 0), s->gate); /* the test is not redone */
    ir_rewrite_as(step, s->gate, flag(s, gate));
    return ir_rewrite_inline(step, s->body, KT_NO_TENSORS);
}

/* The results of an idle step that gets `carries`, or the body's own if there are none. */
static kt_list idle_results(const gated_scan *s, ir_rewriter *step, kt_list carries) {
    *step = (ir_rewriter){s->r->scratch, s->r->g, skip_zero_terms};
    for (size_t i = 0; i < carries.count; i++)
        ir_rewrite_as(step, parameter_for(s, i), carries.items[i]);
    for (size_t i = s->carries; i < s->scan->operand_count; i++)
        if (short_sequence(s, i))
            ir_rewrite_as(step, parameter_for(s, i), short_sequence(s, i)->idle);
    return inline_step(s, step, false);
}

/* Whether a false gate makes the step idle, with the same outputs in every such step. */
static bool can_idle(const gated_scan *s) {
    ir_rewriter step;
    uint32_t first_id = s->r->g->node_count;
    kt_list results = idle_results(s, &step, KT_NO_TENSORS);
    if (step.effects.count) return false;
    for (size_t i = 0; i < s->carries; i++)
        if (results.items[i] != parameter_for(s, i) && parameter_for(s, i) != s->running)
            return false;

    kt_list outputs = {results.count - s->carries, results.items + s->carries};
    const ir_region *idle =
        ir_close_region(s->r->g, first_id, KT_NO_TENSORS, outputs, KT_NO_TENSORS);
    if (!idle) return false;
    uint32_t time = s->body->parameters.items[0]->id, last_carry = time + (uint32_t)s->carries;
    FOR_EACH (read, idle->captures) {
        bool is_carry = (*read)->id > time && (*read)->id <= last_carry && *read != s->running;
        if ((*read)->id >= time && !is_carry) return false;
    }
    return true;
}

/* Finding the gate */

/* Whether the carry starts true, and its next value is a test that is made only while it is. */
static bool is_running_flag(const gated_scan *s, size_t carry) {
    const kt_tensor *flag = parameter_for(s, carry), *next = s->body->results.items[carry];
    const kt_tensor *test = next->op == OP_result ? ir_input(next, 0) : next;
    if (test->op != OP_cond || test->results.count != 1 || ir_input(test, 0) != flag) return false;
    const ir_region *stopped = test->regions[1];
    return is_everywhere(ir_input(s->scan, carry), 1) && !stopped->nodes.count &&
           stopped->results.items[0] == flag;
}

static bool find_gate(gated_scan *s) {
    for (size_t i = 0; i < s->scan->operand_count; i++) {
        const short_stack *stack = map_get_at(s->r->context, ir_input(s->scan, i));
        gated_scan trial = *s;
        if (i < s->carries && !ir_single(s->scan->scan.reverse) && is_running_flag(s, i)) {
            trial.gate = s->body->results.items[i];
            trial.running = parameter_for(s, i);
        } else if (i >= s->carries && stack && !stack->written) {
            trial.gate = parameter_for(s, i);
            trial.steps = stack->steps;
        }
        if (!trial.gate || !can_idle(&trial)) continue;
        *s = trial;
        return true;
    }
    return false;
}

/* The loop. It carries what the scan does, then a stack for each output, then a count of steps. */

static kt_list parameters_like(const gated_scan *s, kt_list values) {
    kt_tensor **parameters = NEW_ARRAY(s->r->scratch, kt_tensor *, values.count);
    for (size_t i = 0; i < values.count; i++)
        parameters[i] = ir_parameter(s->r->g, values.items[i]->type, NULL);
    return (kt_list){values.count, parameters};
}

/* Binds the scan's parameters for the step that the loop has come to, and returns its time. */
static kt_tensor *bind_step(const gated_scan *s, ir_rewriter *step, kt_list state) {
    kt_tensor *time = LAST(state);
    if (ir_single(s->scan->scan.reverse))
        time = ir_binary(OP_sub, ir_binary(OP_sub, s->steps, ir_number_like(time, 1)), time);
    ir_rewrite_as(step, s->body->parameters.items[0], time);
    for (size_t i = 0; i < s->carries; i++)
        ir_rewrite_as(step, parameter_for(s, i), state.items[i]);
    for (size_t i = s->carries; i < s->scan->operand_count; i++) {
        const short_stack *stack = short_sequence(s, i);
        kt_tensor *sequence = stack ? stack->written : ir_input(s->scan, i);
        ir_rewrite_as(step, parameter_for(s, i),
                      sequence ? ir_gather(sequence, time, 0) : flag(s, true));
    }
    if (s->running) ir_rewrite_as(step, s->running, flag(s, true));
    return time;
}

static kt_tensor *length_of(const gated_scan *s) {
    return ir_size(s->r->g, KT_I64, ir_single(s->scan->scan.length));
}

/* The gate, which may have effects and so is not computed after the last step. */
static kt_tensor *test_if_steps_remain(const gated_scan *s, ir_rewriter *step, kt_list state) {
    kt_graph *g = s->r->g;
    kt_tensor *remain = ir_binary(OP_less, LAST(state), length_of(s));
    const ir_region *test = ir_close_region(g, s->body->parameters.items[0]->id,
                                            s->body->parameters, KT_LIST(s->gate), KT_NO_TENSORS);
    if (!test) return &g->poison;
    ir_region_mark mark = ir_rewrite_begin(step);
    bind_step(s, step, state);
    test = ir_rewrite_end(step, mark, KT_NO_TENSORS, ir_rewrite_inline(step, test, KT_NO_TENSORS));
    mark = ir_rewrite_begin(step);
    const ir_region *done = ir_rewrite_end(step, mark, KT_NO_TENSORS, KT_LIST(flag(s, false)));
    return ir_result(ir_cond(remain, test, done), 0);
}

static const ir_region *build_condition(const gated_scan *s, kt_list initial) {
    ir_rewriter step = {s->r->scratch, s->r->g, take_known_branch};
    ir_region_mark mark = ir_rewrite_begin(&step);
    kt_list state = parameters_like(s, initial);
    kt_tensor *goes_on = s->steps ? ir_binary(OP_less, LAST(state), s->steps)
                                  : test_if_steps_remain(s, &step, state);
    return ir_rewrite_end(&step, mark, state, KT_LIST(goes_on));
}

static const ir_region *build_body(const gated_scan *s, kt_list initial) {
    ir_rewriter step = {s->r->scratch, s->r->g, take_known_branch};
    ir_region_mark mark = ir_rewrite_begin(&step);
    kt_list state = parameters_like(s, initial);
    kt_tensor *time = bind_step(s, &step, state);
    kt_list results = inline_step(s, &step, true);
    kt_tensor **next = NEW_ARRAY(step.scratch, kt_tensor *, state.count);
    for (size_t i = 0; i < results.count; i++)
        next[i] = i < s->carries
                      ? results.items[i]
                      : ir_scatter(OP_identity, state.items[i], time, results.items[i], 0);
    next[results.count] = ir_binary(OP_add, LAST(state), ir_number_like(time, 1));
    return ir_rewrite_end(&step, mark, state, (kt_list){state.count, next});
}

static kt_tensor *build_loop(const gated_scan *s) {
    kt_graph *g = s->r->g;
    size_t count = s->scan->results.count;
    kt_tensor **operands = NEW_ARRAY(s->r->scratch, kt_tensor *, count + 1);
    for (size_t i = 0; i < count; i++)
        operands[i] =
            i < s->carries ? ir_input(s->scan, i) : ir_unspecified(g, s->scan->results.items[i]);
    operands[count] = ir_number(g, KT_I64, 0);
    kt_list initial = {count + 1, operands};
    const ir_region *condition = build_condition(s, initial);
    return ir_loop(initial, condition, build_body(s, initial));
}

/* The scan's results */

static kt_tensor *whole_stack(const gated_scan *s, ir_type type, short_stack stack) {
    type.dtype = KT_I64;
    kt_tensor *whole = ir_binary(OP_less, ir_iota(s->r->g, type, 0), stack.steps);
    if (stack.written) whole = ir_select(whole, stack.written, stack.idle);
    arena *scratch = s->r->scratch;
    map_put_at(scratch, s->r->context, whole, arena_copy(scratch, &stack, 1, sizeof stack));
    return whole;
}

static kt_tensor *replace_scan(const gated_scan *s) {
    kt_tensor *loop = build_loop(s);
    if (loop->has_effects) PUSH(s->r->scratch, s->r->effects, loop);
    size_t count = s->scan->results.count;
    kt_tensor *steps = s->steps ? s->steps : ir_result(loop, count);
    kt_tensor **results = NEW_ARRAY(s->r->scratch, kt_tensor *, count);
    for (size_t i = 0; i < s->carries; i++)
        results[i] = parameter_for(s, i) == s->running ? ir_binary(OP_equal, steps, length_of(s))
                                                       : ir_result(loop, i);

    /* A scan that runs downward meets the idle steps first. */
    bool idles_first = ir_single(s->scan->scan.reverse);
    ir_rewriter step;
    kt_list idle = idle_results(
        s, &step, (kt_list){s->carries, idles_first ? s->scan->inputs.items : results});
    for (size_t i = s->carries; i < count; i++) {
        kt_tensor *written = s->body->results.items[i] == s->gate ? NULL : ir_result(loop, i);
        results[i] =
            whole_stack(s, s->scan->results.items[i], (short_stack){steps, written, idle.items[i]});
    }
    return ir_tuple(s->r->g, (kt_list){count, results});
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    kt_tensor *kept = ir_rewrite_keep(r, old, draft);
    if (kept->op != OP_scan || dim_lowest(&r->g->dims, ir_single(kept->scan.length)) < 1)
        return kept;
    gated_scan s = {r, kept, kept->regions[0], ir_single(kept->scan.carries)};
    return find_gate(&s) ? replace_scan(&s) : kept;
}

const ir_region *exit_early(arena *scratch, const ir_function *function) {
    map short_stacks = {0};
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &short_stacks};
    return ir_rewrite_body(&r, function->body);
}
