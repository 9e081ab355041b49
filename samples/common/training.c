#include "training.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "board.h"

enum { DEFAULT_EPOCHS = 4, MAX_EPOCHS = 10000 };

/* The rate falls from this to zero along a straight line. */
static const double first_learning_rate = 0.005;

typedef struct {
    training_plan plan;
    int64_t epoch_images;
    int64_t seen;        /* images, over all epochs */
    int64_t seen_before; /* by the run that left the checkpoint */
    double epoch_loss;   /* summed over this epoch's images */
    double started, shown;
    bool is_terminal;
} progress;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool reports(training_plan plan) {
    return !plan.ranks || plan.ranks->rank == 0;
}

static double share_left(const progress *p) {
    return 1 - (double)p->seen / (double)(p->plan.epochs * p->epoch_images);
}

/* A terminal gets one line that changes; a log gets a line for each epoch. */
static void show_progress(progress *p) {
    double now = seconds_now();
    int64_t epoch = (p->seen - 1) / p->epoch_images;
    int64_t done = p->seen - epoch * p->epoch_images;
    bool ends_epoch = done == p->epoch_images;
    if (!ends_epoch && (!p->is_terminal || now - p->shown < 0.1)) return;

    double speed = (double)(p->seen - p->seen_before) / (now - p->started);
    double images_left = (double)(p->plan.epochs * p->epoch_images - p->seen);
    printf("epoch %" PRId64 "/%" PRId64 " %3" PRId64
           "%%  loss %.4f  %6.0f images/s  %4.0f s left%c",
           epoch + 1, p->plan.epochs, 100 * done / p->epoch_images, p->epoch_loss / (double)done,
           speed, images_left / speed, ends_epoch ? '\n' : '\r');
    fflush(stdout);
    p->shown = now;
}

static void swap_examples(dataset *set, int64_t a, int64_t b) {
    uint8_t image[IMAGE_PIXELS];
    memcpy(image, set->images + a * IMAGE_PIXELS, IMAGE_PIXELS);
    memmove(set->images + a * IMAGE_PIXELS, set->images + b * IMAGE_PIXELS, IMAGE_PIXELS);
    memcpy(set->images + b * IMAGE_PIXELS, image, IMAGE_PIXELS);
    uint8_t label = set->labels[a];
    set->labels[a] = set->labels[b];
    set->labels[b] = label;
}

/* A linear congruential generator of our own, so that every C library gives the same run. */
static void shuffle(dataset *set, uint64_t *state) {
    for (int64_t i = set->count - 1; i > 0; i--) {
        *state = *state * 6364136223846793005 + 1442695040888963407;
        swap_examples(set, i, (int64_t)(*state >> 33) % (i + 1));
    }
}

/* The last batch of a set may be short. */
static int64_t batch_size(const dataset *set, int64_t first) {
    return set->count - first < MAX_BATCH ? set->count - first : MAX_BATCH;
}

static void fill_batch(batch *input, const dataset *set, int64_t first, int64_t count) {
    input->count = count;
    memcpy(input->images, set->images + first * IMAGE_PIXELS, input->count * IMAGE_PIXELS);
    for (int64_t i = 0; i < input->count; i++)
        input->labels[i] = set->labels[first + i];
}

static void fill_shard(batch *input, const dataset *set, int64_t first,
                       const kt_communicator *ranks) {
    int64_t size = batch_size(set, first);
    int64_t rank = ranks ? ranks->rank : 0, rank_count = ranks ? ranks->rank_count : 1;
    int64_t begin = size * rank / rank_count, end = size * (rank + 1) / rank_count;
    fill_batch(input, set, first + begin, end - begin);
}

static kt_message file_error;

/* Finds the steps behind the checkpoint. The other ranks get its variables in their first step. */
static const char *resume(kt_store *variables, training_plan plan, int64_t *steps) {
    bool has_failed = false;
    if (reports(plan) && plan.checkpoint && access(plan.checkpoint, F_OK) == 0)
        has_failed = kt_store_load(variables, plan.checkpoint, NULL, &file_error) != KT_OK;
    const kt_buffer *done = kt_array_buffer(kt_store_find(variables, "adam/iterations"));
    *steps = has_failed ? -1 : *(const int64_t *)done->data;
    if (plan.ranks && plan.ranks->broadcast(plan.ranks->user, steps, sizeof *steps, 0)) *steps = -1;
    if (has_failed) return file_error.text;
    return *steps < 0 ? "rank 0 could not resume" : NULL;
}

static const char *save(const kt_store *variables, training_plan plan) {
    if (!reports(plan) || !plan.checkpoint) return NULL;
    return kt_store_save(variables, plan.checkpoint, &file_error) == KT_OK ? NULL : file_error.text;
}

static const char *train(classifier model, dataset *set, training_plan plan, int64_t step,
                         board *log) {
    int64_t epochs_done = step / ((set->count + MAX_BATCH - 1) / MAX_BATCH);
    progress p = {plan, set->count, .started = seconds_now(), .is_terminal = isatty(STDOUT_FILENO)};
    uint64_t random_state = 1;
    p.seen = p.seen_before = epochs_done * set->count;
    batch input;
    for (int64_t epoch = 0; epoch < plan.epochs; epoch++) {
        shuffle(set, &random_state);
        if (epoch < epochs_done) continue;
        p.epoch_loss = 0;
        for (int64_t first = 0; first < set->count; first += MAX_BATCH) {
            float rate = (float)(first_learning_rate * share_left(&p));
            float loss = 0;
            fill_shard(&input, set, first, plan.ranks);
            const char *error = model.train(model.code, &input, rate, &loss);
            step++;
            if (!error) error = board_scalar(log, "batch_loss", step, loss);
            if (!error) error = board_scalar(log, "learning_rate", step, rate);
            if (error) return error;
            p.seen += batch_size(set, first);
            p.epoch_loss += loss * (double)batch_size(set, first);
            if (reports(plan)) show_progress(&p);
        }
        double mean_loss = p.epoch_loss / (double)set->count;
        const char *error = board_scalar(log, "epoch_loss", epoch + 1, mean_loss);
        if (!error) error = board_weights(log, model.variables, epoch + 1);
        if (!error) error = save(model.variables, plan);
        if (error) return error;
    }
    return NULL;
}

static const char *test(classifier model, const dataset *set, int64_t epochs, board *log) {
    int64_t right = 0;
    batch input;
    for (int64_t first = 0; first < set->count; first += MAX_BATCH) {
        int64_t classes[MAX_BATCH];
        fill_batch(&input, set, first, batch_size(set, first));
        const char *error = model.predict(model.code, &input, classes);
        if (error) return error;
        for (int64_t i = 0; i < input.count; i++)
            right += classes[i] == input.labels[i];
    }
    double accuracy = (double)right / (double)set->count;
    printf("test accuracy: %.4f\n", accuracy);
    return board_scalar(log, "test_accuracy", epochs, accuracy);
}

/* Reads "NAME VALUE" or "NAME=VALUE" at argv[*at]. */
static bool read_option(const char *name, char **argv, int *at, const char **value) {
    if (strncmp(argv[*at], name, strlen(name)) != 0) return false;
    const char *rest = argv[*at] + strlen(name);
    if (*rest ? *rest != '=' : !argv[*at + 1]) return false;
    *value = *rest ? rest + 1 : argv[++*at];
    return true;
}

static bool read_arguments(training_plan *plan, int argc, char **argv) {
    const char *epochs = NULL;
    for (int i = 1; i < argc; i++) {
        if (read_option("--logdir", argv, &i, &plan->logdir) ||
            read_option("--checkpoint", argv, &i, &plan->checkpoint))
            continue;
        if (argv[i][0] == '-' || epochs) return false;
        if (plan->folder)
            epochs = argv[i];
        else
            plan->folder = argv[i];
    }
    char *rest = "";
    plan->epochs = epochs ? strtol(epochs, &rest, 10) : DEFAULT_EPOCHS;
    return plan->folder && !*rest && plan->epochs >= 1 && plan->epochs <= MAX_EPOCHS;
}

bool read_plan(training_plan *plan, int argc, char **argv) {
    *plan = (training_plan){0};
    if (read_arguments(plan, argc, argv)) return true;
    fprintf(stderr,
            "usage: %s FOLDER [EPOCHS] [--logdir LOGS] [--checkpoint FILE]\n"
            "FOLDER has Fashion-MNIST's four .gz files, as /usr/share/datasets/fashion-mnist does\n"
            "with Debian's dataset-fashion-mnist. EPOCHS is %d by default.\n"
            "LOGS receives the losses and the weights, for `tensorboard --logdir LOGS`.\n"
            "FILE is saved after each epoch, and a new run goes on from it.\n",
            argv[0], DEFAULT_EPOCHS);
    return false;
}

bool train_and_test(classifier model, training_plan plan) {
    dataset train_set = {0}, test_set = {0};
    bool ok = dataset_load(&train_set, plan.folder, "train") &&
              dataset_load(&test_set, plan.folder, "t10k");
    if (ok) {
        board log = {0};
        int64_t steps;
        const char *error = resume(model.variables, plan, &steps);
        if (!error && reports(plan) && plan.logdir) error = board_open(&log, plan.logdir);
        if (!error) error = train(model, &train_set, plan, steps, &log);
        if (!error && reports(plan)) error = test(model, &test_set, plan.epochs, &log);
        board_close(&log);
        if (error) fprintf(stderr, "%s\n", error);
        ok = !error;
    }
    dataset_free(&train_set);
    dataset_free(&test_set);
    return ok;
}
