/* The LSTM and the GRU, with Keras's order of the gates. */
#include "frontend/lists.h"
#include "frontend/nn/layer.h"
#include "keratin/activations.h"
#include "keratin/linalg.h"

enum { INPUT_GATE, FORGET_GATE, LSTM_CANDIDATE, OUTPUT_GATE, LSTM_GATES };
enum { UPDATE_GATE, RESET_GATE, GRU_CANDIDATE, GRU_GATES };

typedef struct {
    kt_tensor *kernel, *recurrent_kernel, *bias, *recurrent_bias;
} cell;

static void lstm_step(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    const cell *c = user;
    kt_tensor *hidden = states.items[0], *memory = states.items[1];
    kt_tensor *from_input = add(kt_dot(input, c->kernel), api_read(c->bias));
    kt_tensor *total = add(from_input, kt_dot(hidden, c->recurrent_kernel));
    kt_list gates = kt_split(total, LSTM_GATES, KT_AXIS(-1));
    if (!gates.count) return;

    kt_tensor *kept = multiply(kt_sigmoid(gates.items[FORGET_GATE]), memory);
    kt_tensor *candidate = ir_unary(OP_tanh, gates.items[LSTM_CANDIDATE]);
    memory = add(kept, multiply(kt_sigmoid(gates.items[INPUT_GATE]), candidate));
    kt_tensor *squashed = ir_unary(OP_tanh, memory);
    hidden = multiply(kt_sigmoid(gates.items[OUTPUT_GATE]), squashed);
    kt_yield(results, KT_LIST(hidden, hidden, memory));
}

static void gru_step(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    const cell *c = user;
    kt_tensor *hidden = states.items[0];
    kt_tensor *from_input = add(kt_dot(input, c->kernel), api_read(c->bias));
    kt_tensor *from_state = add(kt_dot(hidden, c->recurrent_kernel), api_read(c->recurrent_bias));
    kt_list x = kt_split(from_input, GRU_GATES, KT_AXIS(-1));
    kt_list h = kt_split(from_state, GRU_GATES, KT_AXIS(-1));
    if (!h.count) return;

    kt_tensor *update = kt_sigmoid(add(x.items[UPDATE_GATE], h.items[UPDATE_GATE]));
    kt_tensor *reset = kt_sigmoid(add(x.items[RESET_GATE], h.items[RESET_GATE]));
    kt_tensor *remembered = multiply(reset, h.items[GRU_CANDIDATE]);
    kt_tensor *candidate = ir_unary(OP_tanh, add(x.items[GRU_CANDIDATE], remembered));
    hidden = add(candidate, multiply(update, subtract(hidden, candidate)));
    kt_yield(results, KT_LIST(hidden, hidden));
}

static kt_list first_states(const kt_tensor *x, int64_t units, size_t count, kt_list given) {
    kt_graph *g = x->graph;
    formula_require_rank(x, 3, "the input");
    kt_tensor *zeros = ir_full(g, (ir_type){x->type.dtype, 2, {x->type.dims[0], units}}, 0);
    if (!api_check(g, given)) return poison_list(g, count);
    if (!given.count) return ir_keep_list(g, (kt_list){count, (kt_tensor *[]){zeros, zeros}});
    if (given.count != count) ir_fail(g, "takes %zu states, not %zu", count, given.count);
    FOR_EACH (state, given)
        require_like(g, api_read(*state), zeros, "a state and [batch, units]");
    return ir_failed(g) ? poison_list(g, count) : given;
}

static cell kernels(const layer *self, const kt_tensor *x, int64_t units, int gates,
                    const kt_nn_rnn_options *given) {
    int64_t features = layer_features(x, -1), width = gates * units;
    cell c = {layer_weights(self, "kernel", KT_SHAPE(features, width),
                            (fans){(double)features, (double)width}, given->initializer)};
    /* The elements of an orthogonal matrix have a variance of 1 over its longer side. */
    fans fan = {(double)(given->recurrent_initializer ? units : width), (double)width};
    c.recurrent_kernel = layer_weights(self, "recurrent_kernel", KT_SHAPE(units, width), fan,
                                       given->recurrent_initializer);
    return c;
}

static kt_rnn_result run_cell(kt_rnn_step *step, cell c, kt_tensor *x, kt_list states,
                              const kt_nn_rnn_options *given) {
    return kt_rnn(step, &c, x, states,
                  KT_RNN(.go_backwards = given->go_backwards, .mask = given->mask));
}

kt_rnn_result kt_nn_lstm(const char *name, kt_tensor *x, int64_t units,
                         const kt_nn_rnn_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_rnn_result){call.poison, call.poison, failed_list()};
    API_READ(x);
    API_OPTIONS(kt_nn_rnn_options, given, options);
    LAYER_BEGIN(x, name, "lstm", given.shared);
    units = layer_count(g, units, "the number of units");
    kt_list states = first_states(x, units, 2, given.states);
    cell c = kernels(&self, x, units, LSTM_GATES, &given);
    /* The forget gate starts open, so that early gradients reach far back. */
    kt_tensor *gate = ir_iota(g, (ir_type){KT_I32, 2, {LSTM_GATES, units}}, 0);
    kt_tensor *is_open = kt_flatten(equals(gate, ir_number_like(gate, FORGET_GATE)));
    c.bias = kt_variable_from("bias", ir_cast(is_open, self.dtype), NULL);
    return run_cell(lstm_step, c, x, states, &given);
}

kt_rnn_result kt_nn_gru(const char *name, kt_tensor *x, int64_t units,
                        const kt_nn_rnn_options *options) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_rnn_result){call.poison, call.poison, failed_list()};
    API_READ(x);
    API_OPTIONS(kt_nn_rnn_options, given, options);
    LAYER_BEGIN(x, name, "gru", given.shared);
    units = layer_count(g, units, "the number of units");
    kt_list states = first_states(x, units, 1, given.states);
    cell c = kernels(&self, x, units, GRU_GATES, &given);
    c.bias = kt_zeros(g, "bias", self.dtype, KT_SHAPE(GRU_GATES * units));
    c.recurrent_bias = kt_zeros(g, "recurrent_bias", self.dtype, KT_SHAPE(GRU_GATES * units));
    return run_cell(gru_step, c, x, states, &given);
}
