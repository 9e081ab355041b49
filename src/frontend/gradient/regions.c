/* The gradient of a cond is a cond, and that of a scan is a scan in the other direction. */
#include "frontend/gradient/residuals.h"
#include "frontend/gradient/rules.h"
#include "frontend/scan.h"

typedef VECTOR(ir_value) value_vector;

/* Branches */

static draft *draft_branch(sweep *s, kt_tensor *cond, int side) {
    draft *d = draft_begin(s, cond, side);
    kt_list results = cond->regions[side]->results;
    for (size_t i = 0; i < results.count; i++) {
        kt_tensor *dy = sweep_sum(s, (ir_value){cond, i});
        if (!dy) continue;
        kt_tensor *input = draft_input(d, &dy->type);
        draft_bind(d, input, dy);
        GIVE(&d->sweep, results.items[i], input);
    }
    draft_sweep(d);
    return d;
}

static const ir_region *backward_branch(draft *d, value_vector captured) {
    kt_graph *g = d->sweep.g;
    FOR_EACH (value, captured)
        PUSH(d->sweep.scratch, d->needed, sweep_sum_or_zeros(&d->sweep, *value));
    draft_save_residuals(d);
    FOR_EACH (saved, d->saved)
        draft_bind(d, saved->node, ir_result(d->owner, saved->index));
    uint32_t first_id = g->node_count;
    return ir_close_region(g, first_id, KT_NO_TENSORS, draft_copy(d), KT_NO_TENSORS);
}

void gradient_cond(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)dy;
    draft *drafts[2];
    value_vector captured = {0};
    for (int side = 0; side < 2; side++) {
        drafts[side] = draft_branch(s, y, side);
        FOR_EACH (reached, drafts[side]->sweep.cotangents) {
            ir_value value = (*reached)->of;
            bool is_listed = side == 1 && sweep_sum(&drafts[0]->sweep, value);
            if (draft_captures(drafts[side], value) && !is_listed)
                PUSH(s->scratch, captured, value);
        }
    }
    const ir_region *if_true = backward_branch(drafts[0], captured);
    const ir_region *if_false = backward_branch(drafts[1], captured);
    kt_tensor *backward = ir_cond(ir_input(y, 0), if_true, if_false);
    for (size_t i = 0; i < captured.count; i++)
        sweep_add(s, captured.items[i], ir_result(backward, i));
}

/* Loops */

/* An operand of the backward scan, and what stands for it in the draft. */
typedef struct {
    kt_tensor *operand, *input;
} feed;

typedef struct {
    draft *draft;
    VECTOR(feed) carries, sequences;
    value_vector targets; /* what each result is the cotangent of */
} backward_scan;

static void add_result(backward_scan *b, kt_tensor *value, ir_value target) {
    PUSH(b->draft->sweep.scratch, b->draft->needed, value);
    PUSH(b->draft->sweep.scratch, b->targets, target);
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
        feed seed = {sweep_sum_or_zeros(s, value), draft_input(b->draft, &results.items[i]->type)};
        if (is_carry)
            PUSH(s->scratch, b->carries, seed);
        else
            PUSH(s->scratch, b->sequences, seed);
        GIVE(&b->draft->sweep, results.items[i], seed.input);
    }
}

/* The results are the cotangents of the first carries, then the running sums for the captured
 * values, then the stacked cotangents of the sequences. */
static void choose_results(backward_scan *b, const sweep *s, kt_tensor *scan) {
    const sweep *body = &b->draft->sweep;
    size_t carries = ir_single(scan->scan.carries);
    for (size_t i = 0; i < carries; i++)
        if (carries_cotangent(s, scan, i))
            add_result(b, sweep_sum_or_zeros(body, value_of(parameter_for(scan, i))),
                       value_of(ir_input(scan, i)));
    FOR_EACH (reached, body->cotangents) {
        if (!draft_captures(b->draft, (*reached)->of)) continue;
        const ir_type *type = value_type((*reached)->of);
        feed total = {ir_full(s->g, *type, 0), draft_input(b->draft, type)};
        PUSH(s->scratch, b->carries, total);
        add_result(b, add(total.input, (*reached)->sum), (*reached)->of);
    }
    for (size_t i = carries; i < scan->operand_count; i++) {
        kt_tensor *step = sweep_sum(body, value_of(parameter_for(scan, i)));
        if (step) add_result(b, step, value_of(ir_input(scan, i)));
    }
}

static kt_tensor *build_backward(backward_scan *b, kt_tensor *forward) {
    draft *d = b->draft;
    scan_builder scan = scan_begin(forward->graph);
    draft_bind(d, forward->regions[0]->parameters.items[0], scan.index);
    FOR_EACH (carry, b->carries)
        draft_bind(d, carry->input, scan_add_carry(&scan, carry->operand));
    FOR_EACH (sequence, b->sequences)
        draft_bind(d, sequence->input, scan_add_sequence(&scan, sequence->operand));
    FOR_EACH (element, d->elements)
        draft_bind(d, element->node, scan_add_sequence(&scan, ir_input(forward, element->index)));
    FOR_EACH (saved, d->saved)
        draft_bind(d, saved->node, scan_add_sequence(&scan, ir_result(forward, saved->index)));

    kt_list results = draft_copy(d);
    for (size_t i = 0; i < results.count; i++)
        (i < b->carries.count ? scan_add_next : scan_add_output)(&scan, results.items[i]);
    return scan_end(&scan, ir_single(forward->scan.length), !ir_single(forward->scan.reverse));
}

void gradient_scan(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)dy;
    backward_scan b = {draft_begin(s, y, 0)};
    seed_body(&b, s, y);
    draft_sweep(b.draft);
    choose_results(&b, s, y);
    draft_save_residuals(b.draft);
    kt_tensor *backward = build_backward(&b, y);
    for (size_t i = 0; i < b.targets.count; i++)
        sweep_add(s, b.targets.items[i], ir_result(backward, i));
}

void gradient_loop(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)y, (void)dy;
    ir_fail(s->g, "a while_loop has a gradient only if it is given max_iterations");
}
