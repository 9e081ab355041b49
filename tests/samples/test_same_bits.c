/* Training gives the same bits by JIT and from the object file, on any number of threads. */
#include "classifier.h"
#include "convnet.h"
#include "net.h"
#include "training.h"

#include <criterion/criterion.h>
#include <string.h>

enum { STEPS = 4 };
static const int64_t batch_sizes[STEPS] = {MAX_BATCH, 37, 1, MAX_BATCH};
static const float learning_rate = 0.001F;

typedef struct {
    float losses[STEPS];
    kt_store *store;
} outcome;

static batch input;

static void fill_input(void) {
    for (uint32_t i = 0; i < sizeof input.images; i++)
        input.images[i] = (uint8_t)(i * 2654435761U >> 24);
    for (int i = 0; i < MAX_BATCH; i++)
        input.labels[i] = i % CLASS_COUNT;
}

static outcome train_module(int32_t threads) {
    kt_graph *g = classifier_graph(convnet);
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = threads)));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    outcome result = {.store = kt_store_retain(kt_module_store(module))};
    for (int step = 0; step < STEPS; step++) {
        kt_status status = kt_call(module, "train", &batch_sizes[step],
                                   KT_INPUTS(input.images, input.labels, &learning_rate),
                                   KT_OUTPUTS(&result.losses[step]));
        cr_assert_eq(status, KT_OK, "%s", kt_module_error(module));
    }
    kt_module_free(module);
    kt_graph_free(g);
    return result;
}

static outcome train_object(int32_t threads) {
    net *model = net_open(KT_OPEN(.threads = threads));
    cr_assert_not_null(model);
    outcome result = {.store = kt_store_retain(net_store(model))};
    for (int step = 0; step < STEPS; step++) {
        int status = net_train(model, batch_sizes[step], input.images, input.labels, &learning_rate,
                               &result.losses[step]);
        cr_assert_eq(status, KT_OK, "%s", net_error(model));
    }
    net_close(model);
    return result;
}

static void expect_outcome(outcome actual, outcome expected, const char *way, int32_t threads) {
    for (int step = 0; step < STEPS; step++)
        cr_expect_eq(actual.losses[step], expected.losses[step],
                     "%s on %d threads: loss %d differs", way, threads, step);
    cr_expect_not_null(kt_store_find(actual.store, "conv1/kernel"));
    for (size_t i = 0; i < kt_store_count(actual.store); i++) {
        const char *name = kt_store_name(actual.store, i);
        const kt_buffer *value = kt_array_buffer(kt_store_find(actual.store, name));
        const kt_buffer *wanted = kt_array_buffer(kt_store_find(expected.store, name));
        cr_expect(wanted && memcmp(value->data, wanted->data, kt_buffer_bytes(value)) == 0,
                  "%s on %d threads: %s differs", way, threads, name);
    }
    kt_store_release(actual.store);
}

Test(convnet, trains_to_the_same_bits_every_way, .init = fill_input) {
    outcome expected = train_module(1);
    cr_expect_neq(expected.losses[0], expected.losses[STEPS - 1]);
    for (int32_t threads = 1; threads <= 3; threads++) {
        expect_outcome(train_object(threads), expected, "the object", threads);
        if (threads > 1) expect_outcome(train_module(threads), expected, "the JIT", threads);
    }
    kt_store_release(expected.store);
}
