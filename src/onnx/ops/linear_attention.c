/* Attention whose memory is one matrix for each head, which every step decays, corrects and reads.
 */
#include "onnx/ops/rules.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, RATE };

typedef struct {
    bool decays, corrects, shows_states;
} recurrence;

/* The state is [batch, heads, key depth, value depth]. The elements are the query, the key and the
 * value, and then the decay and the rate if there are such. */
static void attend_step(void *user, kt_tensor *index, kt_list carries, kt_list elements,
                        kt_results *results) {
    (void)index;
    const recurrence *r = user;
    kt_tensor *state = carries.items[0], *key = elements.items[KEY], *news = elements.items[VALUE];
    if (r->decays)
        state = kt_multiply(state, kt_expand_dims(kt_exp(elements.items[VALUE + 1]), NULL));
    if (r->corrects)
        news =
            kt_multiply(LAST(elements), kt_subtract(news, kt_einsum("bhkv,bhk->bhv", state, key)));
    state = kt_add(state, kt_einsum("bhk,bhv->bhkv", key, news));
    kt_yield(results, KT_LIST(state, kt_einsum("bhgk,bhkv->bhgv", elements.items[QUERY], state)));
    if (r->shows_states) kt_yield(results, KT_LIST(state));
}

/* As [steps, batch, heads, depth]. */
static kt_tensor *steps_first(const node *n, size_t index, kt_dim heads) {
    kt_tensor *x = onnx_widen(node_input_of_rank(n, index, 3, 3));
    return onnx_move_axis(onnx_split_heads(x, heads), 2, 0);
}

kt_tensor *import_linear_attention(node *n) {
    enum { GATED_DELTA, GATED, DELTA };
    int rule = node_choice(n, "update_rule", CHOICES("gated_delta", "gated", "delta", "linear"));
    recurrence r = {rule <= GATED, rule == GATED_DELTA || rule == DELTA, node_wants(n, 2)};
    REQUIRE(n, node_has(n, DECAY) == r.decays && node_has(n, RATE) == r.corrects,
            "its inputs do not fit its update_rule");
    node_int(n, "chunk_size", 0); /* a hint for kernels that take many steps at once */
    kt_dim query_heads = node_required_int(n, "q_num_heads");
    kt_dim key_heads = node_required_int(n, "kv_num_heads"), heads = node_int(n, "v_num_heads", 0);
    if (!heads) heads = key_heads;
    REQUIRE(n, key_heads > 0 && query_heads % key_heads == 0 && heads % key_heads == 0,
            "its heads must be multiples of kv_num_heads");

    kt_tensor *query = steps_first(n, QUERY, query_heads), *key = steps_first(n, KEY, key_heads);
    query = onnx_regroup(query, 2, 3, KT_SHAPE(key_heads, query_heads / key_heads));
    kt_tensor *elements[5] = {kt_repeat_elements(query, heads / key_heads, 2),
                              kt_repeat_elements(key, heads / key_heads, 2),
                              steps_first(n, VALUE, heads)};
    size_t count = VALUE + 1;
    if (r.decays) elements[count++] = steps_first(n, DECAY, heads);
    if (r.corrects) elements[count++] = steps_first(n, RATE, size_of(node_input(n, RATE), 2));
    kt_tensor *past =
        node_has(n, PAST) ? node_input(n, PAST) : kt_scalar_like(node_input(n, QUERY), 0);
    kt_ints shape = KT_SHAPE(size_of(key, 1), heads, size_of(key, 3), size_of(elements[VALUE], 3));
    kt_list results =
        kt_scan(n->g, attend_step, &r, KT_LIST(kt_prim_broadcast(onnx_widen(past), shape)),
                (kt_list){count, elements}, NULL);
    onnx_check(n->im);

    node_set(n, 1, cast_like(results.items[0], past));
    if (r.shows_states) node_set(n, 2, cast_like(onnx_move_axis(results.items[2], 0, 1), past));
    kt_tensor *y = onnx_move_axis(results.items[1], 0, 1);
    y = onnx_regroup(y, 2, 5, KT_SHAPE(onnx_product(y, 2, 5)));
    double scale = node_float(n, "scale", 0);
    y = scale ? times(y, scale) : kt_multiply(y, kt_rsqrt(size_like(y, size_of(key, 3))));
    return cast_like(y, node_input(n, QUERY));
}
