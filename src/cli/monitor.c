/* Showing a run of training: a progress line, a line for each epoch, and TensorBoard's log. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli.h"
#include "keratin/summary.h"

struct monitor {
    const request *r;
    kt_graph *g;
    const kt_fit_progress *now;
    kt_summary *log;
    bool in_place; /* a terminal shows one line, which each update replaces */
    double began, shown;
    int64_t first_step, logged_step;
};

static void print_plan(const monitor *m) {
    kt_list variables = kt_trainable_variables(m->g);
    double parameters = 0;
    for (size_t i = 0; i < variables.count; i++)
        parameters += (double)kt_count_params(variables.items[i]);
    printf("Training %s parameters on %" PRId64 " rows", count_figure(parameters).text,
           m->now->training.rows);
    if (m->now->validation.rows) printf(", and validating on %" PRId64, m->now->validation.rows);
    printf("\n");
    fflush(stdout);
}

monitor *monitor_open(const request *r, kt_graph *g, const kt_fit_progress *progress) {
    monitor *m = allocate(1, sizeof *m);
    kt_message error;
    *m = (monitor){r, g, progress, r->log_dir ? kt_summary_open(r->log_dir, &error) : NULL,
                   !r->quiet && isatty(STDERR_FILENO)};
    if (r->log_dir && !m->log) fail("%s", error.text);
    m->began = m->shown = seconds_now();
    m->first_step = m->logged_step = progress->steps;
    if (!r->quiet) print_plan(m);
    return m;
}

/* A log that fails is no reason to lose the run. */
static void log_value(monitor *m, const char *tag, int64_t step, double value) {
    kt_message error;
    if (!m->log || kt_summary_scalar(m->log, tag, step, value, &error) == KT_OK) return;
    fprintf(stderr, "keratin: %s; training goes on without a log\n", error.text);
    kt_summary_close(m->log);
    m->log = NULL;
}

static void report_pass(monitor *m, const char *function, const char *prefix,
                        const kt_fit_pass *pass) {
    for (int64_t i = 0; i < pass->metric_count; i++) {
        const char *own = i ? kt_output_name(m->g, function, (size_t)i) : "loss";
        char *name =
            own ? format_text("%s%s", prefix, own) : format_text("%soutput_%" PRId64, prefix, i);
        if (!m->r->quiet) printf("  %s %#.4g", name, pass->metrics[i]);
        log_value(m, name, m->now->epoch, pass->metrics[i]);
        free(name);
    }
}

static void report_epoch(monitor *m) {
    if (m->in_place) fputs(ERASE_LINE, stderr);
    if (!m->r->quiet) printf("epoch %" PRId64 "/%" PRId64, m->now->epoch, m->r->epochs);
    report_pass(m, "train", "", &m->now->training);
    report_pass(m, "evaluate", "val_", &m->now->validation);
    if (!m->r->quiet) printf("\n");
    fflush(stdout);
}

static void show_progress(const monitor *m, double seconds) {
    const kt_fit_progress *now = m->now;
    bool validates = now->validation.batches_done;
    const kt_fit_pass *pass = validates ? &now->validation : &now->training;
    fprintf(stderr, "%sepoch %" PRId64 "/%" PRId64 "  %s %" PRId64 "/%" PRId64 "  loss %#.4g",
            m->in_place ? ERASE_LINE : "", now->epoch, m->r->epochs,
            validates ? "validating" : "batch", pass->batches_done, pass->batches,
            pass->metrics[0]);
    if (!validates) {
        double steps_left = (double)m->r->epochs * (double)pass->batches - (double)now->steps;
        int64_t left = (int64_t)(seconds / (double)(now->steps - m->first_step) * steps_left);
        fprintf(stderr, "  %" PRId64 ":%02d:%02d left", left / 3600, (int)(left / 60 % 60),
                (int)(left % 60));
    }
    if (!m->in_place) fputs("\n", stderr);
}

void monitor_update(monitor *m) {
    const double pause = m->in_place ? 0.1 : 10; /* in seconds, between two lines of progress */
    if (m->logged_step != m->now->steps)
        log_value(m, "batch_loss", m->now->steps, m->now->batch_loss);
    m->logged_step = m->now->steps;
    double time = seconds_now();
    if (m->now->epoch_is_over) {
        report_epoch(m);
    } else if (!m->r->quiet && time - m->shown >= pause) {
        show_progress(m, time - m->began);
        m->shown = time;
    }
}

void monitor_close(monitor *m) {
    if (m->in_place) fputs(ERASE_LINE, stderr);
    kt_summary_close(m->log);
    free(m);
}
