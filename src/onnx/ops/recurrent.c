/* RNN, GRU and LSTM: a scan over time for each direction. */
#include "onnx/ops/rules.h"

enum { INPUTS, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_STATE, PEEPHOLES = FIRST_STATE + 2 };
enum { MOST_STATES = 2, MOST_FUNCTIONS = 3 };

typedef struct {
    const activation *kind;
    double parameters[2];
} gate_function;

/* One direction. The tensors that a node leaves out are NULL. */
typedef struct cell {
    const struct cell_kind *kind;
    kt_dim units;
    kt_tensor *weights, *recurrence, *input_bias, *state_bias, *peepholes, *lengths;
    gate_function functions[MOST_FUNCTIONS];
    double clip;
    bool is_variant; /* input_forget or linear_before_reset */
} cell;

typedef struct cell_kind {
    void (*step)(const cell *c, kt_tensor *x, kt_tensor **states);
    kt_dim gate_count;
    size_t state_count;
    const char *functions[MOST_FUNCTIONS + 1];
    const char *variant;
    kt_tensor *(*round_state)(kt_tensor *state); /* or NULL */
} cell_kind;

static kt_tensor *activate(const cell *c, size_t index, kt_tensor *x) {
    const gate_function *f = &c->functions[index];
    return f->kind->apply(x, f->parameters[0], f->parameters[1]);
}

static kt_tensor *open_gate(const cell *c, size_t function, kt_tensor *x) {
    if (c->clip < INFINITY) x = kt_clip(x, kt_scalar_like(x, -c->clip), kt_scalar_like(x, c->clip));
    return activate(c, function, x);
}

static kt_tensor *gates_of(const cell *c, kt_tensor *x, size_t axis, kt_dim first, kt_dim count) {
    return x ? onnx_slice(x, axis, first * c->units, count * c->units) : NULL;
}

static kt_tensor *gate_of(const cell *c, kt_tensor *sums, kt_dim index) {
    return gates_of(c, sums, 1, index, 1);
}

static kt_tensor *project(kt_tensor *x, kt_tensor *weights, kt_tensor *bias) {
    kt_tensor *y = kt_prim_dot(x, KT_INTS(0, 2), weights, KT_INTS(1, 2), 2);
    return bias ? kt_add(y, bias) : y;
}

static kt_tensor *project_both(const cell *c, kt_tensor *x, kt_tensor *state) {
    kt_tensor *bias = c->input_bias ? kt_add(c->input_bias, c->state_bias) : NULL;
    kt_tensor *from_input = project(x, c->weights, bias);
    if (c->kind->round_state) state = c->kind->round_state(state);
    return kt_add(from_input, project(state, c->recurrence, NULL));
}

static void step_plain(const cell *c, kt_tensor *x, kt_tensor **states) {
    states[0] = open_gate(c, 0, project_both(c, x, states[0]));
}

static kt_tensor *project_gates(const cell *c, kt_tensor *state, kt_dim first, kt_dim count) {
    return project(state, gates_of(c, c->recurrence, 0, first, count),
                   gates_of(c, c->state_bias, 0, first, count));
}

static void step_gru(const cell *c, kt_tensor *x, kt_tensor **states) {
    enum { UPDATE, RESET, CANDIDATE };
    kt_tensor *old = states[0], *from_input = project(x, c->weights, c->input_bias);
    kt_tensor *from_state = project_gates(c, old, 0, c->is_variant ? 3 : 2), *gates[2];
    for (kt_dim i = UPDATE; i <= RESET; i++)
        gates[i] = open_gate(c, 0, kt_add(gate_of(c, from_input, i), gate_of(c, from_state, i)));
    kt_tensor *recalled = c->is_variant
                              ? kt_multiply(gates[RESET], gate_of(c, from_state, CANDIDATE))
                              : project_gates(c, kt_multiply(gates[RESET], old), CANDIDATE, 1);
    kt_tensor *fresh = open_gate(c, 1, kt_add(gate_of(c, from_input, CANDIDATE), recalled));
    states[0] = kt_add(fresh, kt_multiply(gates[UPDATE], kt_subtract(old, fresh)));
}

static kt_tensor *peeping_gate(const cell *c, kt_tensor *sums, kt_dim index, kt_tensor *memory) {
    kt_tensor *sum = gate_of(c, sums, index), *peephole = gates_of(c, c->peepholes, 0, index, 1);
    return open_gate(c, 0, peephole ? kt_add(sum, kt_multiply(peephole, memory)) : sum);
}

static void step_lstm(const cell *c, kt_tensor *x, kt_tensor **states) {
    enum { ADMIT, SHOW, KEEP, CANDIDATE };
    kt_tensor *sums = project_both(c, x, states[0]), *old = states[1];
    kt_tensor *admit = peeping_gate(c, sums, ADMIT, old);
    kt_tensor *keep =
        c->is_variant ? plus(kt_negative(admit), 1) : peeping_gate(c, sums, KEEP, old);
    kt_tensor *added = kt_multiply(admit, open_gate(c, 1, gate_of(c, sums, CANDIDATE)));
    states[1] = kt_add(kt_multiply(keep, old), added);
    kt_tensor *show = peeping_gate(c, sums, SHOW, states[1]);
    states[0] = kt_multiply(show, activate(c, 2, states[1]));
}

/* Past the length of its sequence, a row keeps its states and gives zeros. */
static void step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                 kt_results *results) {
    const cell *c = user;
    kt_tensor *states[MOST_STATES] = {0};
    memcpy(states, carries.items, carries.count * sizeof *states);
    c->kind->step(c, elements.items[0], states);
    kt_tensor *output = states[0];
    if (c->lengths) {
        kt_tensor *is_live = kt_less(index, c->lengths);
        output = kt_where(is_live, output, kt_scalar_like(output, 0));
        for (size_t i = 0; i < carries.count; i++)
            states[i] = kt_where(is_live, states[i], carries.items[i]);
    }
    kt_yield(results, (kt_list){carries.count, states});
    kt_yield(results, KT_LIST(output));
}

/* ONNX leaves open what an empty sequence ends with. ONNX Runtime gives zeros. */
static kt_tensor *final_state(const cell *c, kt_tensor *last) {
    if (!c->lengths) return last;
    return kt_where(kt_prim_cast(c->lengths, KT_BOOL), last, kt_scalar_like(last, 0));
}

/* Reading the node */

/* The functions take their parameters in turn from two lists. */
static void read_functions(node *n, cell *cells, size_t directions) {
    const cell_kind *kind = cells->kind;
    const attribute_proto *names = node_attribute(n, "activations", ATTRIBUTE_TYPE(STRINGS));
    const attribute_proto *lists[] = {node_attribute(n, "activation_alpha", ATTRIBUTE_TYPE(FLOATS)),
                                      node_attribute(n, "activation_beta", ATTRIBUTE_TYPE(FLOATS))};
    size_t at = 0, taken[2] = {0};
    for (cell *c = cells; c < cells + directions; c++) {
        for (size_t i = 0; kind->functions[i]; i++, at++) {
            REQUIRE(n, !names || at < names->n_strings, "there are too few activations");
            gate_function *f = &c->functions[i];
            f->kind = onnx_activation(n, names ? onnx_text_of(n->im, names->strings[at])
                                               : kind->functions[i]);
            for (size_t p = 0; p < 2 && f->kind->parameters[p].name; p++)
                f->parameters[p] = lists[p] && taken[p] < lists[p]->n_floats
                                       ? lists[p]->floats[taken[p]++]
                                       : f->kind->parameters[p].usual;
        }
    }
}

/* An input of exactly this shape, or NULL if it is left out. */
static kt_tensor *shaped_input(const node *n, size_t index, kt_ints shape) {
    if (!node_has(n, index)) return NULL;
    kt_tensor *x = node_input_of_rank(n, index, shape.count, shape.count);
    return kt_prim_broadcast(onnx_widen(x), shape);
}

static kt_tensor *of_direction(kt_tensor *x, size_t direction) {
    return x ? onnx_at(x, 0, (kt_dim)direction) : NULL;
}

static void read_cells(node *n, const cell_kind *kind, cell *cells, size_t directions) {
    kt_dim units = size_of(node_input_of_rank(n, RECURRENCE, 3, 3), 2), count = (kt_dim)directions;
    REQUIRE(n, units >= 0 && units <= INT32_MAX && node_int(n, "hidden_size", units) == units,
            "hidden_size must be the last size of the recurrent weights, and a plain number");
    kt_dim rows = kind->gate_count * units, features = size_of(node_input(n, WEIGHTS), 2);
    kt_tensor *weights = shaped_input(n, WEIGHTS, KT_SHAPE(count, rows, features));
    kt_tensor *recurrence = shaped_input(n, RECURRENCE, KT_SHAPE(count, rows, units));
    kt_tensor *biases = shaped_input(n, BIASES, KT_SHAPE(count, 2 * rows));
    kt_tensor *peepholes = shaped_input(n, PEEPHOLES, KT_SHAPE(count, 3 * units));
    kt_tensor *lengths = node_optional(n, LENGTHS);
    for (size_t d = 0; d < directions; d++) {
        cell *c = &cells[d];
        *c = (cell){kind, units, of_direction(weights, d), of_direction(recurrence, d)};
        c->input_bias = gates_of(c, of_direction(biases, d), 0, 0, kind->gate_count);
        c->state_bias = gates_of(c, of_direction(biases, d), 0, kind->gate_count, kind->gate_count);
        c->peepholes = of_direction(peepholes, d);
        c->lengths = lengths ? onnx_along(kt_prim_cast(lengths, KT_I64), 0, 2) : NULL;
        c->clip = node_float(n, "clip", INFINITY);
        c->is_variant = kind->variant && node_int(n, kind->variant, 0);
    }
    read_functions(n, cells, directions);
}

static kt_tensor *import_cell(node *n, const cell_kind *kind) {
    enum {
        FORWARD,
        REVERSE,
        BOTH
    } way = node_choice(n, "direction", CHOICES("forward", "reverse", "bidirectional"));
    size_t directions = way == BOTH ? 2 : 1, batch_axis = node_int(n, "layout", 0) ? 0 : 1;
    kt_tensor *given = node_input_of_rank(n, INPUTS, 3, 3);
    kt_tensor *x = onnx_move_axis(onnx_widen(given), batch_axis, 1);
    cell cells[2];
    read_cells(n, kind, cells, directions);

    kt_tensor *outputs[1 + MOST_STATES][2];
    kt_ints state_shape = KT_SHAPE(size_of(x, 1), cells->units);
    for (size_t d = 0; d < directions; d++) {
        kt_tensor *states[MOST_STATES];
        for (size_t i = 0; i < kind->state_count; i++) {
            kt_tensor *first = kt_scalar_like(x, 0);
            if (node_has(n, FIRST_STATE + i))
                first =
                    onnx_at(node_input_of_rank(n, FIRST_STATE + i, 3, 3), !batch_axis, (kt_dim)d);
            states[i] = kt_prim_broadcast(cast_like(first, x), state_shape);
        }
        kt_list last = kt_scan(n->g, step, &cells[d], (kt_list){kind->state_count, states},
                               KT_LIST(x), KT_SCAN(.reverse = way == REVERSE || d));
        onnx_check(n->im);
        outputs[0][d] = last.items[kind->state_count];
        for (size_t i = 0; i < kind->state_count; i++)
            outputs[1 + i][d] = final_state(&cells[d], last.items[i]);
    }
    for (size_t i = 0; i <= kind->state_count; i++) {
        size_t direction_axis = i ? 0 : 1;
        kt_tensor *y = kt_stack((kt_list){directions, outputs[i]}, KT_AXIS(direction_axis));
        node_set(n, i, cast_like(batch_axis ? y : onnx_move_axis(y, direction_axis + 1, 0), given));
    }
    return NULL;
}

kt_tensor *import_rnn(node *n) {
    return import_cell(n, &(cell_kind){step_plain, 1, 1, {"Tanh"}});
}

kt_tensor *import_gru(node *n) {
    return import_cell(n, &(cell_kind){step_gru, 3, 1, {"Sigmoid", "Tanh"}, "linear_before_reset"});
}

void onnx_lstm(node *n, kt_tensor *(*round_state)(kt_tensor *state)) {
    import_cell(
        n, &(cell_kind){step_lstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget", round_state});
}

kt_tensor *import_lstm(node *n) {
    onnx_lstm(n, NULL);
    return NULL;
}
