/* Everything that the manual lets threads do at once. Each result is held to that of one thread,
 * and scripts/sanitize-threads runs this under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"

enum { THREADS = 3, ROWS = 96 };

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

static void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: not true: %s\n", line, condition);
    abort();
}

typedef struct {
    void (*run)(int number, void *context);
    void *context;
    int number;
} share;

static void *run_share(void *context) {
    const share *s = context;
    s->run(s->number, s->context);
    return NULL;
}

static void on_threads(void (*run)(int number, void *context), void *context) {
    pthread_t threads[THREADS];
    share shares[THREADS];
    for (int i = 0; i < THREADS; i++) {
        shares[i] = (share){run, context, i};
        REQUIRE(pthread_create(&threads[i], NULL, run_share, &shares[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Graphs of their own, from the first use of LLVM on */

static char folder[] = "/tmp/keratin-XXXXXX";

static void path_in_folder(char *path, int number, const char *ending) {
    snprintf(path, sizeof folder + 32, "%s/net%d%s", folder, number, ending);
}

static void train_alone(int number, void *losses) {
    char path[sizeof folder + 32];
    kt_graph *built = kt_graph_new(), *g = kt_graph_new();
    kt_set_random_seed(built, 1);
    path_in_folder(path, number, ".ktg");
    REQUIRE(kt_graph_save(add_model(built), path, NULL) == KT_OK);
    REQUIRE(kt_graph_load(g, path) == KT_OK);
    kt_graph_free(built);

    float x[STEPS * BATCH * WIDTH] = {1, -2, 3};
    int32_t y[BATCH] = {4, 1};
    kt_module *module = kt_jit(g, NULL);
    for (int step = 0; step < 20; step++)
        REQUIRE(kt_call(module, "train", KT_SIZES(BATCH), KT_INPUTS(x, y),
                        KT_OUTPUTS((float *)losses + number)) == KT_OK);
    kt_module_free(module);

    path_in_folder(path, number, "");
    REQUIRE(kt_emit_object(g, path, KT_COMPILE(.cpu = "native")) == KT_OK);
    kt_graph_free(g);
    for (const char *const *ending = (const char *[]){".ktg", ".safetensors", ".o", ".h", NULL};
         *ending; ending++) {
        path_in_folder(path, number, *ending);
        REQUIRE(remove(path) == 0);
    }
}

static void check_separate_graphs(void) {
    float losses[THREADS + 1];
    REQUIRE(mkdtemp(folder));
    on_threads(train_alone, losses);
    train_alone(THREADS, losses);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(losses[i] == losses[THREADS] && losses[i] > 0);
    rmdir(folder);
}

/* One store, to which each graph adds while the others compile and call */

static void add_and_call(int number, void *store) {
    kt_graph *g = kt_graph_new_with_store(store);
    kt_tensor *sum = kt_scalar(g, KT_F32, 0);
    for (int i = 0; i < 40; i++) {
        char name[32];
        snprintf(name, sizeof name, "w%d.%d", number, i);
        sum = kt_add(sum, kt_ones(g, name, KT_F32, KT_SCALAR));
        kt_array *value = kt_eval(sum);
        REQUIRE(value && *(float *)kt_array_buffer(value)->data == (float)(i + 1));
        kt_array_release(value);
    }
    kt_graph_free(g);
}

static void check_growing_store(void) {
    kt_store *store = kt_store_new();
    on_threads(add_and_call, store);
    REQUIRE(kt_store_count(store) == THREADS * 40);
    kt_store_release(store);
}

/* Modules that read the same weights, on the host's threads and on the runtime's */

typedef struct {
    kt_task *task;
    void *context;
    int64_t count;
} loop;

static atomic_int loops_shared;

static void run_part(int number, void *context) {
    const loop *l = context;
    l->task(l->context, l->count * number / THREADS, l->count * (number + 1) / THREADS, number);
}

static void parallel_for(void *user, kt_task *task, void *context, int64_t count) {
    (void)user;
    loops_shared++;
    on_threads(run_part, &(loop){task, context, count});
}

/* "f" gives ROWS times the weight, in each element. */
static kt_module *new_product(kt_store *store, kt_parallel_for *host) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(ROWS, ROWS));
    kt_tensor *w = kt_ones(g, "w", KT_F32, KT_SHAPE(ROWS, ROWS));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_dot(x, w)), NULL);
    kt_module *module = kt_jit(
        g, KT_COMPILE(.open = KT_OPEN(.store = store, .threads = THREADS, .parallel_for = host)));
    kt_graph_free(g);
    REQUIRE(module);
    return module;
}

static void fill(float *matrix, float value) {
    for (int i = 0; i < ROWS * ROWS; i++)
        matrix[i] = value;
}

static float weight_seen(kt_module *module) {
    float x[ROWS * ROWS], y[ROWS * ROWS];
    fill(x, 1);
    REQUIRE(kt_call(module, "f", NULL, KT_INPUTS(x), KT_OUTPUTS(y)) == KT_OK);
    for (int i = 0; i < ROWS * ROWS; i++)
        REQUIRE(y[i] == y[0]);
    return y[0] / ROWS;
}

static void open_and_call(int number, void *store) {
    kt_module *module = new_product(store, number ? NULL : parallel_for);
    for (int i = 0; i < 20; i++)
        REQUIRE(weight_seen(module) == 1);
    kt_module_free(module);
}

static void check_shared_weights(void) {
    kt_store *store = kt_store_new();
    on_threads(open_and_call, store);
    REQUIRE(kt_store_count(store) == 1 && loops_shared);
    kt_store_release(store);
}

/* Weights that one thread publishes while another calls */

enum { EDITIONS = 200 };

static void publish_or_call(int number, void *module) {
    float w[ROWS * ROWS], seen = 1;
    for (int edition = 1; number == 0 && edition <= EDITIONS; edition++) {
        fill(w, (float)edition);
        kt_store *store = kt_store_new();
        kt_array *value = kt_array_new(KT_F32, 2, (int64_t[]){ROWS, ROWS}, w);
        REQUIRE(kt_store_add(store, "w", value) == KT_OK);
        REQUIRE(kt_module_publish(module, store) == KT_OK);
        kt_array_release(value);
        kt_store_release(store);
    }
    while (number == 1 && seen < EDITIONS) {
        float next = weight_seen(module);
        REQUIRE(next >= seen);
        seen = next;
    }
}

static void check_publishing(void) {
    kt_module *module = new_product(NULL, NULL);
    on_threads(publish_or_call, module);
    kt_module_free(module);
}

int main(void) {
    check_separate_graphs();
    check_growing_store();
    check_shared_weights();
    check_publishing();
    return 0;
}
