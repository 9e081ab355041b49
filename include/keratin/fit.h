/* Supervised training: a model's functions `train` and `evaluate`, and the loop over a data set. */
#ifndef KERATIN_FIT_H
#define KERATIN_FIT_H

#include "keratin/module.h"
#include "keratin/optimizers.h"

KT_BEGIN_DECLS

typedef enum kt_objective {
    KT_OBJECTIVE_SPARSE_CATEGORICAL_CROSSENTROPY, /* the target has an i32 class for each row */
    KT_OBJECTIVE_CATEGORICAL_CROSSENTROPY,        /* from here on, it is like the output */
    KT_OBJECTIVE_BINARY_CROSSENTROPY,
    KT_OBJECTIVE_MEAN_SQUARED_ERROR,
    KT_OBJECTIVE_MEAN_ABSOLUTE_ERROR
} kt_objective;

/* Such as kt_adam. */
typedef kt_list kt_minimizer(kt_tensor *loss, const kt_optimizer_options *options);

typedef struct kt_training_options {
    size_t size;
    kt_optional class_axis;   /* of a categorical cross-entropy; default: the last */
    kt_optional ignore_label; /* of the sparse one: means leave out the rows that have this label */
    kt_minimizer *optimizer;  /* default: kt_adam */
    const kt_optimizer_options *optimizer_options;
    kt_list updates; /* that each step also makes, such as those of a batch norm's statistics */
} kt_training_options;
#define KT_TRAINING(...) KT_OPTIONS(kt_training_options, __VA_ARGS__)

/* Declares two functions of `inputs` and a new placeholder "target". `train` makes one step and
 * gives the mean loss before it. `evaluate` changes nothing, and gives the mean loss, and for a
 * cross-entropy also the accuracy as an f32. A graph that has an `evaluate` keeps its own. For a
 * cross-entropy, `output` holds logits. */
KT_API kt_status kt_declare_training(kt_list inputs, kt_tensor *output, kt_objective objective,
                                     const kt_training_options *options);

typedef enum kt_rate_schedule {
    KT_RATE_CONSTANT,
    KT_RATE_LINEAR /* it rises over the first tenth of the steps, and then falls toward zero */
} kt_rate_schedule;

typedef struct kt_fit_options {
    size_t size;
    int64_t epochs;     /* default: 1 */
    int64_t batch_size; /* default: the one that the model fixes, or else 32 */
    int64_t no_shuffle; /* non-zero: every epoch takes the rows in their order */
    uint64_t seed;      /* of the shuffling */

    /* At most one of these two. `evaluate` goes over those rows after each epoch. */
    const kt_store *validation; /* like the data */
    double validation_split;    /* the share of the data's rows to hold out */

    kt_optional ignore_label; /* a batch weighs by the other elements of its last input */
    double learning_rate;     /* replaces that of the graph's one optimizer */
    int64_t schedule;         /* a kt_rate_schedule, for that rate */
    const char *recipe;       /* any text that must be the same for a run to resume this one */
    const kt_compile_options *compile; /* its pins give the sizes that the data does not */
} kt_fit_options;
#define KT_FIT(...) KT_OPTIONS(kt_fit_options, __VA_ARGS__)

enum { KT_MAX_METRICS = 8 };

/* How far an epoch is with its training, or with its validation. */
typedef struct kt_fit_pass {
    int64_t rows, batches, batches_done;
    int64_t metric_count;           /* the function's first outputs that are scalars */
    double metrics[KT_MAX_METRICS]; /* their means over the rows so far, beginning with the loss */
} kt_fit_pass;

typedef struct kt_fit_progress {
    int64_t epoch;         /* of the last batch, from 1 */
    int64_t steps;         /* of training, in all epochs */
    int64_t epoch_is_over; /* non-zero after its last batch */
    double batch_loss;     /* of the last step of training that this process made */
    kt_fit_pass training, validation;
} kt_fit_progress;

/* A run of a graph's function `train` over a data set. Free it before its graph. */
typedef struct kt_fit kt_fit;

/* Compiles the run. `data` has a tensor for each input, by its name, with one row for each example.
 * Its elements are converted, and it may have or lack axes of size 1. The last batch of an epoch is
 * short, or is filled from the first rows where the model fixes the batch size. Returns NULL on
 * failure; this and the functions below leave their errors in kt_graph_error. */
KT_API kt_fit *kt_fit_new(kt_graph *graph, const kt_store *data, const kt_fit_options *options);

/* Runs the next batch, of training or validation. False if none is left, and on failure. A training
 * loss that is not finite is a failure. */
KT_API bool kt_fit_step(kt_fit *fit);

/* It lives as long as `fit`, and each step changes it. */
KT_API const kt_fit_progress *kt_fit_progress_of(const kt_fit *fit);

/* Writes the variables and the run's position to a safetensors file, whole or not at all. */
KT_API kt_status kt_fit_save(kt_fit *fit, const char *path);

/* Goes on from such a file, to the same bits as a run that never stopped. It refuses that of a run
 * with other first weights, data or options. Only the epochs of a constant rate may differ. */
KT_API kt_status kt_fit_resume(kt_fit *fit, const char *path);

/* NULL is fine. The graph's store keeps the trained variables. */
KT_API void kt_fit_free(kt_fit *fit);

KT_END_DECLS
#endif
