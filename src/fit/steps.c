/* The batches of a run. Which rows one takes follows from its number alone. */
#include <math.h>

#include "fit/fit.h"
#include "ir/dtype.h"

bool fit_attempt(kt_fit *fit, void (*work)(kt_fit *fit, const void *context), const void *context) {
    if (!fit || kt_graph_error(fit->g)) return false;
    jmp_buf escape;
    fit->memory.escape = &escape;
    if (!setjmp(escape))
        work(fit, context);
    else
        kt_graph_fail(fit->g, "out of memory"); /* unless a refusal came first */
    fit->memory.escape = NULL;
    return !kt_graph_error(fit->g);
}

void fit_refuse(kt_fit *fit, const char *format, ...) {
    text *message = SHORT_TEXT(1024);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(message, format, arguments);
    va_end(arguments);
    kt_graph_fail(fit->g, text_string(message));
    longjmp(*fit->memory.escape, 1);
}

/* Counting */

static int64_t training_batches(const kt_fit *fit) {
    return ceil_div(fit->passes[TRAINING].row_count, fit->options.batch_size);
}

/* Where no batch can be short, each row that is left over fills one alone: the means stay exact. */
static int64_t validation_batches(const kt_fit *fit) {
    int64_t rows = fit->passes[VALIDATION].row_count, size = fit->options.batch_size;
    return fit->is_batch_fixed ? rows / size + rows % size : ceil_div(rows, size);
}

static int64_t batches_of_epoch(const kt_fit *fit) {
    return training_batches(fit) + validation_batches(fit);
}

static void report_pass(kt_fit_pass *shown, const totals *so_far, int64_t batches, int64_t done) {
    shown->batches = batches;
    shown->batches_done = MIN(MAX(done, 0), batches);
    for (int64_t i = 0; i < shown->metric_count; i++)
        shown->metrics[i] = so_far->weight ? so_far->sums[i] / so_far->weight : 0;
}

void fit_report(kt_fit *fit) {
    kt_fit_progress *p = &fit->progress;
    int64_t each = batches_of_epoch(fit), steps = training_batches(fit);
    p->epoch = MAX(ceil_div(fit->at.batches_done, each), 1);
    int64_t done = fit->at.batches_done - (p->epoch - 1) * each;
    report_pass(&p->training, &fit->at.totals[TRAINING], steps, done);
    report_pass(&p->validation, &fit->at.totals[VALIDATION], each - steps, done - steps);
    p->steps = (p->epoch - 1) * steps + p->training.batches_done;
    p->epoch_is_over = done == each;
}

const kt_fit_progress *kt_fit_progress_of(const kt_fit *fit) {
    return fit ? &fit->progress : NULL;
}

/* Running */

typedef struct {
    int pass;
    int64_t epoch, number; /* both from 0, and the number within the pass */
    int64_t first, count;  /* its places in the pass's order */
} batch;

static batch next_batch(const kt_fit *fit) {
    int64_t each = batches_of_epoch(fit), size = fit->options.batch_size;
    batch b = {TRAINING, fit->at.batches_done / each, fit->at.batches_done % each};
    if (b.number >= training_batches(fit))
        b = (batch){VALIDATION, b.epoch, b.number - training_batches(fit)};
    int64_t rows = fit->passes[b.pass].row_count, full = rows / size;
    bool is_one_row = b.pass == VALIDATION && fit->is_batch_fixed && b.number >= full;
    b.first = is_one_row ? full * size + b.number - full : b.number * size;
    b.count = is_one_row ? 1 : MIN(size, rows - b.first);
    return b;
}

static void order_epoch(kt_fit *fit, int64_t epoch) {
    pass *p = &fit->passes[TRAINING];
    if (fit->shuffled_epoch == epoch + 1) return;
    fit->shuffled_epoch = epoch + 1;
    memcpy(p->order, fit->training_rows, p->row_count * sizeof *p->order);
    fit_shuffle(fit, p->order, p->row_count, epoch + 1);
}

static void gather(kt_fit *fit, batch b) {
    const pass *p = &fit->passes[b.pass];
    int64_t rows = fit->is_batch_fixed ? fit->options.batch_size : b.count;
    int64_t period = b.pass == VALIDATION ? b.count : p->row_count;
    for (int64_t row = 0; row < rows; row++)
        fit_gather(p, (b.first + row % period) % p->row_count, row);
    for (size_t i = 0; i < fit->batch_sizes.count; i++)
        p->open_sizes[i] = rows;
}

static double rate_at(const kt_fit *fit, batch b) {
    double all = (double)fit->options.epochs * (double)training_batches(fit),
           rising = ceil(all / 10);
    double step = (double)(b.epoch * training_batches(fit) + b.number);
    return fit->options.learning_rate *
           fmin((step + 1) / rising, (all - step) / (all - rising + 1));
}

void fit_set_rate(const kt_fit *fit, double rate) {
    if (kt_tensor_dtype(fit->rate) == KT_F32)
        kt_set_value(fit->rate, &(float){(float)rate}, sizeof(float));
    else
        kt_set_value(fit->rate, &rate, sizeof rate);
}

/* Between steps the variable has the full rate, which is what a checkpoint should hold. */
static kt_status call(kt_fit *fit, batch b) {
    const pass *p = &fit->passes[b.pass];
    bool is_scheduled = fit->options.schedule && b.pass == TRAINING;
    if (is_scheduled) fit_set_rate(fit, rate_at(fit, b));
    kt_status status =
        kt_call(p->module, p->function.name, p->open_sizes, (const void *const *)p->arguments,
                p->arguments + p->function.inputs.count);
    if (is_scheduled) fit_set_rate(fit, fit->options.learning_rate);
    return status;
}

double fit_element(kt_dtype dtype, const void *data, int64_t index) {
    return scalar_to_double(dtype, scalar_load(dtype, data, index));
}

static double weight_of(const kt_fit *fit, batch b) {
    kt_optional ignored = fit->options.ignore_label;
    if (!ignored.is_set) return (double)b.count;
    const pass *p = &fit->passes[b.pass];
    size_t last = p->function.inputs.count - 1;
    const column *labels = &p->columns[last];
    int64_t counted = 0;
    for (int64_t i = b.count * (int64_t)(labels->row_bytes / kt_dtype_size(labels->dtype)); i--;)
        counted += fit_element(labels->dtype, p->arguments[last], i) != ignored.value;
    return (double)counted;
}

static double metric(const pass *p, int64_t index) {
    return fit_element(kt_tensor_dtype(p->function.outputs.items[index]),
                       p->arguments[p->function.inputs.count + index], 0);
}

static void add_metrics(kt_fit *fit, batch b) {
    const kt_fit_pass *shown =
        b.pass == TRAINING ? &fit->progress.training : &fit->progress.validation;
    if (b.pass == TRAINING && !b.number) memset(fit->at.totals, 0, sizeof fit->at.totals);
    totals *so_far = &fit->at.totals[b.pass];
    double weight = weight_of(fit, b);
    so_far->weight += weight;
    for (int64_t i = 0; i < shown->metric_count; i++)
        so_far->sums[i] += weight * metric(&fit->passes[b.pass], i);
}

static void run_batch(kt_fit *fit, const void *context) {
    batch b = *(const batch *)context;
    const pass *p = &fit->passes[b.pass];
    order_epoch(fit, b.epoch);
    gather(fit, b);
    if (call(fit, b) != KT_OK)
        fit_refuse(fit, "'%s' failed on batch %" PRId64 " of epoch %" PRId64 ": %s",
                   p->function.name, b.number + 1, b.epoch + 1, kt_module_error(p->module));
    if (b.pass == TRAINING && !isfinite(metric(p, 0)))
        fit_refuse(fit,
                   "the loss is not finite on batch %" PRId64 " of epoch %" PRId64
                   "; lower the learning rate, or look for NaNs in the data",
                   b.number + 1, b.epoch + 1);
    if (b.pass == TRAINING) fit->progress.batch_loss = metric(p, 0);
    add_metrics(fit, b);
    fit->at.batches_done++;
    fit_report(fit);
}

bool kt_fit_step(kt_fit *fit) {
    if (!fit) return false;
    batch b = next_batch(fit);
    return b.epoch < fit->options.epochs && fit_attempt(fit, run_batch, &b);
}
