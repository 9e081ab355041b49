/* States, and handing variables to a running instance. */
#include "amp.h"
#include "dense.h"
#include "fixture.h"
#include "tests/runtime/heap.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

Test(states, blocks_join_into_one_stream) {
    enum { FRAMES = 100 };
    float dry[FRAMES], whole[FRAMES], joined[FRAMES];
    pattern(dry, FRAMES);
    amp *model = amp_open(NULL);
    amp_process_state state;
    amp_process_reset(&state);
    cr_assert_eq(amp_process(model, FRAMES, dry, whole, &state), KT_OK);
    cr_assert_eq(amp_process(model, FRAMES, dry, joined, &state), KT_OK);
    cr_expect_neq(joined[0], whole[0]);

    amp_process_reset(&state);
    static const int blocks[] = {1, 0, 36, 63};
    for (int i = 0, done = 0; i < 4; done += blocks[i++]) {
        cr_assert_eq(amp_process(model, blocks[i], dry + done, joined + done, &state), KT_OK);
        cr_expect_eq(amp_process(model, -1, dry, joined, &state), KT_ERROR_SIZE);
    }
    for (int i = 0; i < FRAMES; i++)
        cr_expect_float_eq(joined[i], whole[i], 1e-6);
    cr_expect_eq(amp_process(model, 1, dry, joined, NULL), KT_ERROR_ARGUMENT);
    amp_close(model);
}

Test(states, change_together_or_not_at_all) {
    kt_graph *g = kt_graph_new();
    kt_tensor *ok = kt_placeholder(g, "ok", KT_BOOL, KT_SCALAR);
    kt_tensor *a = kt_placeholder(g, "a", KT_I32, KT_SHAPE(3));
    kt_tensor *b = kt_placeholder(g, "b", KT_I32, KT_SHAPE(3));
    kt_function(g, "step", KT_LIST(ok, a, b), KT_LIST(b, kt_assert(kt_add(a, b), ok, "no")),
                KT_FUNCTION(.states = 2));
    kt_module *module = must_jit(g, NULL);
    int32_t older[] = {0, 1, 2}, newer[] = {1, 1, 1};
    for (int i = 0; i < 6; i++) {
        bool is_ok = i % 2;
        kt_status status = kt_call(module, "step", NULL, KT_INPUTS(&is_ok, older, newer),
                                   KT_OUTPUTS(older, newer));
        cr_expect_eq(status, is_ok ? KT_OK : KT_ERROR_CHECK);
    }
    cr_expect_arr_eq(older, ((int32_t[]){2, 3, 4}), sizeof older);
    cr_expect_arr_eq(newer, ((int32_t[]){3, 5, 7}), sizeof newer);
    kt_module_free(module);

    kt_function(g, "many", KT_LIST(a), KT_LIST(a, a), KT_FUNCTION(.states = 2));
    cr_expect(strstr(kt_graph_error(g), "cannot hold 2 states"));
    kt_graph_clear_error(g);
    kt_function(g, "unlike", KT_LIST(a, ok), KT_LIST(a), KT_FUNCTION(.states = 1));
    cr_expect(strstr(kt_graph_error(g), "state 'ok' is bool[]"));
    kt_graph_free(g);
}

enum { EDITIONS = 200 };

typedef struct {
    dense *player;
    atomic_int published;
    float expected[EDITIONS + 1][OUTPUTS]; /* the first row of each edition's prediction */
} relay;

static void *train_and_publish(void *context) {
    relay *r = context;
    dense *learner = dense_open(KT_OPEN(.threads = 1));
    for (int edition = 1; edition <= EDITIONS; edition++) {
        dense_train(learner, 4, ROWS, &(float){0});
        dense_predict(learner, 1, ROWS, r->expected[edition]);
        r->published = edition;
        dense_publish(r->player, dense_store(learner));
    }
    dense_close(learner);
    return NULL;
}

static bool same_row(const float *a, const float *b) {
    bool same = true;
    for (int i = 0; i < OUTPUTS; i++)
        same &= a[i] == b[i];
    return same;
}

Test(publishing, each_call_sees_one_whole_edition_and_allocates_nothing, .timeout = 60) {
    static relay r;
    r.player = dense_open(KT_OPEN(.threads = 1));
    const float *x = ROWS;
    dense_predict(r.player, 1, x, r.expected[0]);
    pthread_t publisher;
    cr_assert_eq(pthread_create(&publisher, NULL, train_and_publish, &r), 0);

    long allocations = heap_allocations();
    int edition = 0;
    while (edition < EDITIONS) {
        float y[OUTPUTS];
        dense_predict(r.player, 1, x, y);
        while (edition <= r.published && !same_row(y, r.expected[edition]))
            edition++;
        if (edition > r.published) cr_assert_fail("a call saw torn or older weights");
    }
    cr_expect_eq(heap_allocations(), allocations);
    pthread_join(publisher, NULL);
    dense_close(r.player);
}

static int64_t kernel_runs(const kt_module *module) {
    int64_t runs = 0;
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(module, i, &line); i++)
        runs += line.runs;
    return runs;
}

static int64_t runs_in_a_call(kt_module *module) {
    int64_t before = kernel_runs(module);
    call_dense(module, "predict", MAX_ROWS);
    return kernel_runs(module) - before;
}

Test(publishing, the_publisher_packs_the_weights) {
    kt_graph *g = dense_graph(), *other = dense_graph();
    /* Beside `train`, it is kernels that pack the weights of `predict`, so the profile counts them.
     */
    kt_module *player = must_jit(g, KT_COMPILE(.profile = true, .open = KT_OPEN(.threads = 1)));
    kt_module *learner = must_jit(other, NULL), *bystander = must_jit(g, NULL);
    prediction untrained = call_dense(bystander, "predict", 3);
    int64_t first = runs_in_a_call(player), steady = runs_in_a_call(player);
    cr_assert_gt(first, steady, "this model has nothing to pack");

    call_dense(learner, "train", 3);
    cr_assert_eq(kt_module_publish(player, kt_module_store(learner)), KT_OK);
    cr_expect_eq(runs_in_a_call(player), steady);
    cr_expect(same_prediction(call_dense(player, "predict", 3), call_dense(learner, "predict", 3)));
    cr_expect(same_prediction(call_dense(bystander, "predict", 3), untrained));

    kt_store *empty = kt_store_new();
    cr_expect_eq(kt_module_publish(player, empty), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_module_publish(player, NULL), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_module_publish(NULL, empty), KT_ERROR_ARGUMENT);
    kt_store_release(empty);
    kt_module_free(player);
    kt_module_free(learner);
    kt_module_free(bystander);
    kt_graph_free(g);
    kt_graph_free(other);
}
