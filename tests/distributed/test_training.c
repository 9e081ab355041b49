/* Data-parallel training, against one process with the whole batch. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "job.h"
#include "model.h"
#include "replica.h"

enum { STEPS = 20, ROWS = 11 };

typedef struct {
    int64_t rows;
    float x[MOST_ROWS + 1][FEATURES];
    int32_t labels[MOST_ROWS + 1];
} batch;

/* The shards are uneven, and in every fifth step the first rank's is empty. */
static int first_row(int step, int part, int parts) {
    if (part == 1 && parts > 1 && step % 5 == 4) return 0;
    return ROWS * part * part / (parts * parts);
}

static batch shard_of(int step, int part, int parts) {
    batch b = {0};
    for (int row = first_row(step, part, parts); row < first_row(step, part + 1, parts); row++) {
        for (int i = 0; i < FEATURES; i++)
            b.x[b.rows][i] = sinf((float)(step * 71 + row * 13 + i * i));
        b.labels[b.rows++] = (step + row * row) % CLASSES;
    }
    return b;
}

/* One way to take a step, with the variables that it changes. */
typedef struct trainer {
    kt_status (*step)(const struct trainer *self, batch *b);
    const char *(*error)(void *code);
    void *code;
    kt_store *store;
} trainer;

static kt_status step_by_run(const trainer *self, batch *b) {
    kt_buffer inputs[] = {{KT_F32, 2, (int64_t[]){b->rows, FEATURES}, b->x},
                          {KT_I32, 1, &b->rows, b->labels}};
    kt_array *loss;
    kt_graph_clear_error(self->code);
    kt_status status = kt_run(self->code, "train", inputs, 2, &loss, 1, NULL);
    kt_array_release(loss);
    return status;
}

static kt_status step_by_call(const trainer *self, batch *b) {
    return kt_call(self->code, "train", &b->rows, KT_INPUTS(b->x, b->labels),
                   KT_OUTPUTS(&(float){0}));
}

static kt_status step_by_object(const trainer *self, batch *b) {
    return replica_train(self->code, b->rows, b->x[0], b->labels, &(float){0});
}

static const char *graph_error(void *code) {
    return kt_graph_error(code);
}

static const char *module_error(void *code) {
    return kt_module_error(code);
}

static const char *object_error(void *code) {
    return replica_error(code);
}

static trainer graph_trainer(model_options options) {
    kt_graph *g = model_graph(options);
    kt_set_communicator(g, world);
    return (trainer){step_by_run, graph_error, g, kt_graph_store(g)};
}

static void take_step(const trainer *t, batch b) {
    kt_status status = t->step(t, &b);
    EXPECT_NO_ERROR(t->error(t->code));
    EXPECT(status == KT_OK);
}

static void expect_same_floats(const kt_store *found, const kt_store *expected) {
    for (size_t i = 0; i < kt_store_count(expected); i++) {
        const char *name = kt_store_name(expected, i);
        const kt_buffer *want = kt_array_buffer(kt_store_find(expected, name));
        for (size_t at = 0; want->dtype == KT_F32 && at < kt_buffer_bytes(want) / 4; at++)
            expect_near_at(__FILE__, __LINE__,
                           ((float *)kt_array_buffer(kt_store_find(found, name))->data)[at],
                           ((float *)want->data)[at]);
    }
}

static void expect_step_to_fail(const trainer *t, batch b, kt_status status, const char *message) {
    uint64_t before = hash_of_variables(t->store);
    EXPECT(t->step(t, &b) == status);
    EXPECT_TEXT(t->error(t->code), message);
    EXPECT(hash_of_variables(t->store) == before);
}

static void fails_on_all_ranks(const trainer *t) {
    batch b = shard_of(0, rank, rank_count);
    if (rank == rank_count - 1) b.labels[0] = CLASSES;
    expect_step_to_fail(t, b, KT_ERROR_CHECK, "sparse_categorical_crossentropy");
    if (rank == 0) b.rows = MOST_ROWS + 1;
    expect_step_to_fail(t, b, KT_ERROR_SIZE,
                        rank == rank_count - 1 ? "rank 0: " : "must be from 0 to 16");
}

/* The trainer's rank 0 starts from the seed 0. The failed steps in the middle leave no trace. */
static void matches_one_process(const trainer *t) {
    kt_graph *whole = model_graph((model_options){0});
    trainer alone = {step_by_run, graph_error, whole, kt_graph_store(whole)};
    for (int step = 0; step < STEPS; step++) {
        if (step == STEPS / 2) fails_on_all_ranks(t);
        take_step(&alone, shard_of(step, 0, 1));
        take_step(t, shard_of(step, rank, rank_count));
    }
    expect_same_floats(t->store, alone.store);
    kt_graph_free(whole);
}

static void expect_same_weights_everywhere(kt_store *store) {
    /* The seed is no part of a function without random ops. */
    kt_store_set(store, "keratin/random_seed", &(uint64_t){0}, sizeof(uint64_t));
    EXPECT(is_same_on_all_ranks(hash_of_variables(store)));
}

static void refuses_different_models(model_options odd_one) {
    trainer t = graph_trainer(rank == 1 ? odd_one : (model_options){.distributed = true});
    expect_step_to_fail(&t, shard_of(0, rank, rank_count), KT_ERROR_RANKS, "different models");
    kt_graph_free(t.code);
}

/* Each rank has rank + 1 rows, all of the value rank + 1. */
static void combines_statistics_and_draws_apart(void) {
    kt_graph *g = job_graph();
    kt_set_random_seed(g, rank);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "rows", 4)));
    kt_tensor *w = kt_ones(g, "w", KT_F32, KT_SHAPE(64));
    kt_tensor *moving = kt_zeros(g, "moving", KT_F32, KT_SCALAR);
    kt_tensor *latest = kt_zeros(g, "latest", KT_I32, KT_SCALAR);
    kt_tensor *mean = kt_mean(x, NULL), *dropped = kt_dropout(w, 0.5, NULL);
    kt_tensor *updates[8] = {kt_moving_average_update(moving, mean, 0.75),
                             kt_update(latest, kt_cast(mean, KT_I32))};
    kt_list step = kt_sgd(
        kt_multiply(dropped, mean),
        KT_OPTIMIZER(.learning_rate_tensor = mean, .variables = KT_LIST(w), .distributed = true));
    for (size_t i = 0; i < step.count; i++)
        updates[2 + i] = step.items[i];
    kt_function(g, "train", KT_LIST(x), KT_LIST(dropped),
                KT_FUNCTION(.updates = {2 + step.count, updates}, .training = true));

    float value = (float)rank + 1, rows[] = {value, value, value};
    kt_array *output;
    kt_run(g, "train", &(kt_buffer){KT_F32, 1, &(int64_t){rank + 1}, rows}, 1, &output, 1, NULL);
    EXPECT_NO_ERROR(kt_graph_error(g));
    uint64_t mask = 0;
    for (int i = 0; i < 64; i++)
        mask = mask << 1 | (((float *)kt_array_buffer(output)->data)[i] != 0);
    EXPECT(!is_same_on_all_ranks(mask));
    EXPECT(is_same_on_all_ranks(hash_of_variables(kt_graph_store(g))));
    EXPECT_ELEMENTS(moving, 1, 0.25 * (2 * rank_count + 1) / 3);
    EXPECT_ELEMENTS(latest, 1, 1);
    kt_array_release(output);
    kt_graph_free(g);
}

void test_running(void) {
    trainer t = graph_trainer((model_options){.distributed = true, .seed = rank});
    matches_one_process(&t);
    expect_same_weights_everywhere(t.store);
    kt_graph_free(t.code);
    refuses_different_models((model_options){.distributed = true, .extra_units = 1});
    refuses_different_models((model_options){.distributed = true, .uses_sigmoid = true});
    combines_statistics_and_draws_apart();
}

static void resumes_from_the_checkpoint_of_rank_0(const trainer *t) {
    char path[] = "/tmp/keratin-ranks-XXXXXX";
    if (rank == 0) EXPECT(!close(mkstemp(path)) && kt_store_save(t->store, path, NULL) == KT_OK);
    take_step(t, shard_of(0, rank, rank_count));
    uint64_t first_time = hash_of_variables(t->store);
    take_step(t, shard_of(1, rank, rank_count));
    if (rank == 0) EXPECT(kt_store_load(t->store, path, NULL, NULL) == KT_OK && !remove(path));
    take_step(t, shard_of(0, rank, rank_count));
    EXPECT(hash_of_variables(t->store) == first_time);
}

static void trains_by_jit(void) {
    kt_graph *g = model_graph((model_options){.distributed = true, .seed = rank});
    kt_module *m = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.communicator = world)));
    EXPECT(m);
    kt_graph_free(g);
    trainer t = {step_by_call, module_error, m, kt_module_store(m)};
    matches_one_process(&t);
    expect_same_weights_everywhere(t.store);
    resumes_from_the_checkpoint_of_rank_0(&t);

    if (rank == 1)
        EXPECT(kt_call(m, "train", NULL, NULL, NULL) == KT_ERROR_ARGUMENT);
    else
        expect_step_to_fail(&t, shard_of(0, 0, 1), KT_ERROR_ARGUMENT, "rank 1: call of 'train'");
    kt_module_free(m);
}

/* Without a communicator, the same object is one process. */
static void trains_by_object(void) {
    replica *shared = replica_open(KT_OPEN(.communicator = world)), *alone = replica_open(NULL);
    trainer t = {step_by_object, object_error, shared, replica_store(shared)};
    matches_one_process(&t);
    EXPECT(is_same_on_all_ranks(hash_of_variables(t.store)));
    for (int step = 0; step < STEPS; step++)
        take_step(&(trainer){step_by_object, object_error, alone}, shard_of(step, 0, 1));
    expect_same_floats(t.store, replica_store(alone));
    replica_close(shared);
    replica_close(alone);
}

void test_training(void) {
    trains_by_jit();
    trains_by_object();
}
