/* What a host program may do around a model: threads, forks, small stacks, no heap, its own mode.
 */
#include "dense.h"
#include "fixture.h"
#include "net.h"
#include "tests/runtime/heap.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    kt_store *store;
    int64_t rows;
    prediction expected;
    bool agrees;
} caller;

static prediction predict(dense *model, int64_t rows) {
    prediction y = {0};
    dense_predict(model, rows, ROWS, y.items);
    return y;
}

static void *call_repeatedly(void *context) {
    caller *c = context;
    dense *model = dense_open(KT_OPEN(.threads = 1, .store = c->store));
    c->agrees = true;
    for (int i = 0; i < 200; i++)
        c->agrees &= same_prediction(predict(model, c->rows), c->expected);
    dense_close(model);
    return NULL;
}

Test(hosts, eight_threads_share_the_variables) {
    dense *serial = dense_open(KT_OPEN(.threads = 1));
    dense_train(serial, 9, ROWS, &(float){0});
    caller callers[8];
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        callers[i] = (caller){dense_store(serial), MAX_ROWS - i, predict(serial, MAX_ROWS - i)};
    for (int i = 0; i < 8; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]), 0);
    for (int i = 0; i < 8; i++) {
        pthread_join(threads[i], NULL);
        cr_expect(callers[i].agrees, "thread %d", i);
    }
    dense_close(serial);
}

static uint8_t images[NET_TRAIN_IMAGES_COUNT];
static int32_t labels[NET_TRAIN_LABELS_COUNT];

/* Returns the model if all went well. */
static void *train_step(void *model) {
    float loss = NAN;
    net_train(model, NET_TRAIN_BATCH_MAX, images, labels, &(float){0.001F}, &loss);
    return isfinite(loss) ? model : NULL;
}

Test(hosts, a_forked_child_can_use_threads) {
    net *model = net_open(KT_OPEN(.threads = 2));
    cr_assert(train_step(model));
    pid_t child = fork();
    if (!child) {
        alarm(20);
        _exit(!train_step(model));
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_expect_eq(status, 0);
    cr_expect(train_step(model));
    net_close(model);
}

Test(hosts, a_convnet_trains_on_a_small_stack) {
    net *model = net_open(KT_OPEN(.threads = 1));
    pthread_attr_t small;
    pthread_attr_init(&small);
    cr_assert_eq(pthread_attr_setstacksize(&small, 128 << 10), 0);
    pthread_t thread;
    void *result;
    cr_assert_eq(pthread_create(&thread, &small, train_step, model), 0);
    pthread_join(thread, &result);
    cr_expect_not_null(result);
    pthread_attr_destroy(&small);
    net_close(model);
}

Test(hosts, calls_never_ask_for_memory) {
    dense *model = dense_open(KT_OPEN(.threads = 1));
    long allocations = heap_allocations();
    cr_assert_gt(allocations, 0);
    heap_allow(0);
    int failures = 0;
    prediction y;
    for (int call = 0; call < 1000; call++)
        failures += dense_train(model, call % 8 + 1, ROWS, y.items) ||
                    dense_predict(model, 8, ROWS, y.items);
    heap_allow(-1);
    cr_expect_eq(failures, 0);
    cr_expect_eq(heap_allocations(), allocations);
    dense_close(model);
}

static size_t denormals_after_halving(bool flushes) {
    enum { COUNT = 1 << 20 };
    static float x[COUNT], y[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        x[i] = FLT_MIN;
    kt_graph *g = kt_graph_new();
    kt_tensor *input = kt_placeholder(g, "x", KT_F32, KT_SHAPE(COUNT));
    kt_function(g, "halve", KT_LIST(input), KT_LIST(kt_multiply(input, kt_scalar_like(input, 0.5))),
                NULL);
    kt_module *module =
        must_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = 3, .flush_denormals = flushes)));
    cr_assert_eq(kt_call(module, "halve", NULL, KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);
    size_t count = 0;
    for (size_t i = 0; i < COUNT; i++)
        count += y[i] > 0;
    kt_module_free(module);
    kt_graph_free(g);
    return count;
}

Test(hosts, every_worker_flushes_and_the_mode_comes_back) {
    cr_expect_eq(denormals_after_halving(true), 0);
    volatile float least = FLT_MIN;
    cr_expect_gt(least / 2, 0);
    cr_expect_eq(denormals_after_halving(false), 1 << 20);
}

Test(hosts, a_checkpoint_resumes_with_the_same_bits) {
    char path[48];
    snprintf(path, sizeof path, "resume-%ld.safetensors", (long)getpid());
    dense *first = dense_open(NULL), *second = dense_open(NULL);
    net *stranger = net_open(NULL);
    predict(second, 5);
    dense_train(first, 5, ROWS, &(float){0});
    cr_assert_eq(dense_save(first, path), KT_OK, "%s", dense_error(first));
    cr_assert_eq(dense_load(second, path), KT_OK, "%s", dense_error(second));
    cr_expect(same_prediction(predict(first, 5), predict(second, 5)));
    cr_expect_neq(net_load(stranger, path), KT_OK);
    cr_expect_not_null(net_error(stranger));
    remove(path);
    dense_close(first);
    dense_close(second);
    net_close(stranger);
}
