/* keratin train */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

static volatile sig_atomic_t received_signal;

static void note_signal(int number) {
    received_signal = number;
}

/* A step then runs to its end, and the run is saved. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* Ctrl-C also ends whatever reads the output */
}

/* Files */

/* Hours of training should not end in a file that cannot be written. */
static void check_places(const request *r, const char *out, const char *unfinished) {
    protect_sources(r, out, is_onnx(out) ? NULL : CHECKPOINT_ROLE);
    protect_sources(r, unfinished, NULL);
    char *data = format_text("%s.data", out), *folder = folder_of(out);
    if (is_onnx(out)) protect_sources(r, data, NULL);
    struct stat status;
    if (access(folder, W_OK | X_OK) != 0) fail("cannot write '%s': %s", out, strerror(errno));
    if (stat(out, &status) == 0 && !S_ISREG(status.st_mode))
        fail("cannot write '%s': it is not a regular file", out);
    free(folder);
    free(data);
}

static kt_store *read_examples(const request *r, const kt_graph *g, const char *name, words files) {
    request about = *r;
    about.function = name;
    about.inputs = files;
    kt_function_info f;
    if (!selected_function(&about, g, 0, &f)) fail("the model has no function '%s'", name);
    kt_array **columns = allocate(f.inputs.count, sizeof(kt_array *));
    read_inputs(&about, &f, columns);
    kt_store *store = kt_store_new();
    for (size_t i = 0; i < f.inputs.count; i++) {
        const kt_tensor *x = f.inputs.items[i];
        if (!columns[i])
            fail("'%s' has no tensor '%s', for %s", files.items[0], kt_tensor_name(x),
                 kt_tensor_type_text(x));
        if (kt_store_add(store, kt_tensor_name(x), columns[i]) != KT_OK) fail("out of memory");
        kt_array_release(columns[i]);
    }
    free(columns);
    return store;
}

static void write_result(const request *r, kt_graph *g, kt_fit *fit, const char *unfinished) {
    const char *out = r->outputs.items[0];
    kt_message error;
    if (is_onnx(out))
        kt_onnx_save(r->imported, out);
    else if (kt_store_save(kt_graph_store(g), out, &error) != KT_OK)
        kt_graph_fail(g, error.text);
    if (!kt_graph_error(g)) return;
    char *cause = format_text("%s", kt_graph_error(g));
    kt_graph_clear_error(g);
    if (kt_fit_save(fit, unfinished) != KT_OK) fail("%s", cause);
    fail("%s; the run is kept in '%s'", cause, unfinished);
}

/* The run */

static const char *or_nothing(const char *text) {
    return text ? text : "";
}

/* The options that change the steps, but neither the variables nor the data. */
static char *recipe_of(const request *r) {
    return format_text("%s\n%s\n%s\n%s\n%g %" PRId64 " %d", or_nothing(r->loss),
                       or_nothing(r->loss_on), or_nothing(r->output_is), or_nothing(r->quantize),
                       r->class_axis.value, r->class_axis.is_set, r->fast_math);
}

static kt_fit *new_fit(const request *r, kt_graph *g, const char *unfinished) {
    kt_rate_schedule schedule = CHOOSE("--schedule", r->schedule, {"constant", KT_RATE_CONSTANT},
                                       {"linear", KT_RATE_LINEAR});
    kt_store *data = read_examples(r, g, "train", r->inputs);
    kt_store *validation =
        r->validation.count ? read_examples(r, g, "evaluate", r->validation) : NULL;
    check_places(r, r->outputs.items[0], unfinished);
    if (r->seed) kt_set_random_seed(g, (uint64_t)r->seed);
    kt_compile_options compile = compile_options_of(r);
    compile.open = KT_OPEN(.threads = r->threads);
    char *recipe = recipe_of(r);
    kt_fit *fit =
        kt_fit_new(g, data,
                   KT_FIT(.epochs = r->epochs, .batch_size = r->batch_size,
                          .no_shuffle = r->no_shuffle, .seed = (uint64_t)r->seed,
                          .validation = validation, .validation_split = r->validation_split,
                          .ignore_label = r->ignore_label, .learning_rate = r->learning_rate,
                          .schedule = schedule, .recipe = recipe, .compile = &compile));
    free(recipe);
    kt_store_release(validation);
    kt_store_release(data);
    check_graph(g);
    return fit;
}

static void resume(const request *r, kt_graph *g, kt_fit *fit, const char *unfinished) {
    if (access(unfinished, F_OK) != 0) return;
    if (kt_fit_resume(fit, unfinished) != KT_OK)
        fail("%s; repeat the command that began it, or delete that file to start anew",
             kt_graph_error(g));
    if (!r->quiet)
        fprintf(stderr, "keratin: resuming from '%s', after step %" PRId64 "\n", unfinished,
                kt_fit_progress_of(fit)->steps);
}

/* Ends as the signal would have, so that a shell's loop stops too. */
static _Noreturn void stop(kt_graph *g, kt_fit *fit, const char *unfinished) {
    kt_fit_save(fit, unfinished);
    check_graph(g);
    fprintf(stderr, "keratin: stopped after step %" PRId64 "; the same command goes on from '%s'\n",
            kt_fit_progress_of(fit)->steps, unfinished);
    signal(received_signal, SIG_DFL);
    raise(received_signal);
    _Exit(EXIT_FAILURE);
}

void train_command(const request *r, kt_graph *g) {
    enum { SECONDS_BETWEEN_SAVES = 300 }; /* what a crash can cost */
    char *unfinished = format_text("%s.resume", r->outputs.items[0]);
    kt_fit *fit = new_fit(r, g, unfinished);
    resume(r, g, fit, unfinished);
    catch_signals();
    monitor *shown = monitor_open(r, g, kt_fit_progress_of(fit));
    for (double saved = seconds_now(); !received_signal && kt_fit_step(fit);) {
        monitor_update(shown);
        if (seconds_now() - saved < SECONDS_BETWEEN_SAVES) continue;
        if (kt_fit_save(fit, unfinished) != KT_OK)
            fprintf(stderr, "keratin: %s; training goes on\n", kt_graph_error(g));
        kt_graph_clear_error(g);
        saved = seconds_now();
    }
    monitor_close(shown);
    check_graph(g);
    if (received_signal) stop(g, fit, unfinished);
    write_result(r, g, fit, unfinished);
    unlink(unfinished);
    kt_fit_free(fit);
    free(unfinished);
}
