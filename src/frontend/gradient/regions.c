/* The gradient of a cond is a cond, and that of a scan is a scan in the other direction. */
#include "frontend/gradient/residuals.h"
#include "frontend/gradient/rules.h"
#include "frontend/scan.h"
#include "ir/data_sizes.h"

typedef VECTOR(ir_value) value_vector;

/* Branches */

typedef struct {
    sweep *outer;
    pullback *pullback;
} backward_branch;

static kt_tensor *resume_outer_sum(void *context, ir_value value) {
    const backward_branch *b = context;
    return pullback_captures(b->pullback, value) ? sweep_resume(b->outer, value) : NULL;
}

static void sweep_branch(backward_branch *b, sweep *s, kt_tensor *cond, int side) {
    pullback *p = pullback_begin(s, cond, side);
    *b = (backward_branch){s, p};
    p->sweep.open_sum = resume_outer_sum;
    p->sweep.context = b;
    kt_list results = cond->regions[side]->results;
    for (size_t i = 0; i < results.count; i++) {
        kt_tensor *dy = sweep_sum(s, (ir_value){cond, i});
        if (!dy) continue;
        kt_tensor *input = pullback_input(p, &dy->type);
        pullback_bind(p, input, dy);
        GIVE(&p->sweep, results.items[i], input);
    }
    pullback_sweep(p);
}

static const ir_region *build_branch(const backward_branch *b, value_vector captured) {
    pullback *p = b->pullback;
    kt_graph *g = p->sweep.g;
    FOR_EACH (value, captured) {
        kt_tensor *sum = sweep_sum(&p->sweep, *value);
        PUSH(p->sweep.scratch, p->needed, sum ? sum : sweep_sum_or_zeros(b->outer, *value));
    }
    pullback_save_residuals(p);
    FOR_EACH (saved, p->saved)
        pullback_bind(p, saved->node, ir_result(p->owner, saved->index));
    uint32_t first_id = g->node_count;
    return ir_close_region(g, first_id, KT_NO_TENSORS, pullback_copy(p), KT_NO_TENSORS);
}

/* Its residuals would have sizes that cannot leave it. */
static bool refuse_measuring(sweep *s, const kt_tensor *y) {
    if (!ir_measures_inside(y)) return false;
    ir_fail(s->g, "no gradient passes through a branch or a loop in which a size is measured");
    return true;
}

void gradient_cond(sweep *s, kt_tensor *y, kt_tensor *dy) {
    if (refuse_measuring(s, y)) return;
    (void)dy;
    backward_branch branches[2];
    const sweep *sweeps[2];
    value_vector captured = {0};
    for (int side = 0; side < 2; side++) {
        sweep_branch(&branches[side], s, y, side);
        sweeps[side] = &branches[side].pullback->sweep;
        FOR_EACH (reached, sweeps[side]->cotangents) {
            ir_value value = (*reached)->of;
            bool is_listed = side == 1 && sweep_sum(sweeps[0], value);
            if (pullback_captures(branches[side].pullback, value) && !is_listed)
                PUSH(s->scratch, captured, value);
        }
    }
    const ir_region *if_true = build_branch(&branches[0], captured);
    const ir_region *if_false = build_branch(&branches[1], captured);
    kt_tensor *backward = ir_cond(ir_input(y, 0), if_true, if_false);
    for (size_t i = 0; i < captured.count; i++) {
        ir_value value = captured.items[i];
        sweep_replace(s, value, ir_result(backward, i),
                      sweep_is_dense(sweeps[0], value) || sweep_is_dense(sweeps[1], value));
    }
}

/* Loops */

/* An operand of the backward scan, and what stands for it in the pullback. */
typedef struct {
    kt_tensor *operand, *input;
} feed;

/* What a result of the backward scan is the cotangent of. */
typedef struct {
    ir_value value;
    bool is_whole_sum; /* it went on from the outer sum, and so is not one more term of that */
} target;

typedef struct {
    pullback *pullback;
    VECTOR(feed) carries, sequences;
    VECTOR(target) targets;
} backward_scan;

static void add_result(backward_scan *b, kt_tensor *result, target goal) {
    PUSH(b->pullback->sweep.scratch, b->pullback->needed, result);
    PUSH(b->pullback->sweep.scratch, b->targets, goal);
}

/* The sum for a captured value runs through all the steps, as a carry. */
static kt_tensor *carry_sum(void *context, ir_value value) {
    pullback *p = context;
    return pullback_captures(p, value) ? pullback_input(p, value_type(value)) : NULL;
}

static kt_tensor *parameter_for(const kt_tensor *scan, size_t operand) {
    return scan->regions[0]->parameters.items[1 + operand];
}

static bool carries_cotangent(const sweep *s, kt_tensor *scan, size_t carry) {
    return is_on_path(s->paths, value_of(parameter_for(scan, carry))) ||
           passes_gradient(s->paths, (ir_value){scan, carry});
}

static void seed_body(backward_scan *b, const sweep *s, kt_tensor *scan) {
    kt_list results = scan->regions[0]->results;
    for (size_t i = 0; i < results.count; i++) {
        ir_value value = {scan, i};
        bool is_carry = i < (size_t)ir_single(scan->scan.carries);
        if (is_carry ? !carries_cotangent(s, scan, i) : !sweep_sum(s, value)) continue;
        feed seed = {sweep_sum_or_zeros(s, value),
                     pullback_input(b->pullback, &results.items[i]->type)};
        if (is_carry)
            PUSH(s->scratch, b->carries, seed);
        else
            PUSH(s->scratch, b->sequences, seed);
        GIVE(&b->pullback->sweep, results.items[i], seed.input);
    }
}

/* The results are the cotangents of the first carries, then the running sums for the captured
 * values, then the stacked cotangents of the sequences. A dense sum starts from zeros, since the
 * sum of a nest of loops is more accurate when taken loop by loop. */
static void choose_results(backward_scan *b, sweep *s, kt_tensor *scan) {
    const sweep *body = &b->pullback->sweep;
    size_t carries = ir_single(scan->scan.carries);
    for (size_t i = 0; i < carries; i++)
        if (carries_cotangent(s, scan, i))
            add_result(b, sweep_sum_or_zeros(body, value_of(parameter_for(scan, i))),
                       (target){value_of(ir_input(scan, i))});
    FOR_EACH (reached, body->cotangents) {
        if (!pullback_captures(b->pullback, (*reached)->of)) continue;
        const cotangent *total = *reached;
        kt_tensor *initial = total->is_dense ? ir_full(s->g, *value_type(total->of), 0)
                                             : sweep_resume_or_zeros(s, total->of);
        PUSH(s->scratch, b->carries, (feed){initial, total->opening});
        add_result(b, total->sum, (target){total->of, !total->is_dense});
    }
    for (size_t i = carries; i < scan->operand_count; i++) {
        kt_tensor *step = sweep_sum(body, value_of(parameter_for(scan, i)));
        if (step) add_result(b, step, (target){value_of(ir_input(scan, i))});
    }
}

static kt_tensor *build_backward(backward_scan *b, kt_tensor *forward) {
    pullback *p = b->pullback;
    scan_builder scan = scan_begin(forward->graph);
    pullback_bind(p, forward->regions[0]->parameters.items[0], scan.index);
    FOR_EACH (carry, b->carries)
        pullback_bind(p, carry->input, scan_add_carry(&scan, carry->operand));
    FOR_EACH (sequence, b->sequences)
        pullback_bind(p, sequence->input, scan_add_sequence(&scan, sequence->operand));
    FOR_EACH (element, p->elements)
        pullback_bind(p, element->node,
                      scan_add_sequence(&scan, ir_input(forward, element->index)));
    FOR_EACH (saved, p->saved)
        pullback_bind(p, saved->node, scan_add_sequence(&scan, ir_result(forward, saved->index)));

    kt_list results = pullback_copy(p);
    for (size_t i = 0; i < results.count; i++)
        (i < b->carries.count ? scan_add_next : scan_add_output)(&scan, results.items[i]);
    return scan_end(&scan, ir_single(forward->scan.length), !ir_single(forward->scan.reverse));
}

void gradient_scan(sweep *s, kt_tensor *y, kt_tensor *dy) {
    if (refuse_measuring(s, y)) return;
    (void)dy;
    backward_scan b = {pullback_begin(s, y, 0)};
    b.pullback->sweep.open_sum = carry_sum;
    b.pullback->sweep.context = b.pullback;
    seed_body(&b, s, y);
    pullback_sweep(b.pullback);
    choose_results(&b, s, y);
    pullback_save_residuals(b.pullback);
    kt_tensor *backward = build_backward(&b, y);
    /* The whole sums go first: a captured value may be an operand too, and take a term as well. */
    for (size_t i = 0; i < b.targets.count; i++)
        if (b.targets.items[i].is_whole_sum)
            sweep_replace(s, b.targets.items[i].value, ir_result(backward, i), false);
    for (size_t i = 0; i < b.targets.count; i++)
        if (!b.targets.items[i].is_whole_sum)
            sweep_add(s, b.targets.items[i].value, ir_result(backward, i));
}

void gradient_loop(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)y, (void)dy;
    ir_fail(s->g, "a while_loop has a gradient only if it is given max_iterations");
}
