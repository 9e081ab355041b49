/* Optimizers, with the formulas of Keras 3. Each returns the updates of one step, for kt_function,
 * or an empty list after an error.
 *
 * An optimizer's state is non-trainable variables under its name: "adam/learning_rate",
 * "adam/iterations", and slots such as "adam/w/momentum" for the variable "w". State that the graph
 * or its store already has keeps its value, so two calls with one name are one optimizer. */
#ifndef KERATIN_OPTIMIZERS_H
#define KERATIN_OPTIMIZERS_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Setting a field that belongs to another optimizer is an error. */
typedef struct kt_optimizer_options {
    size_t size;
    const char *name;          /* default: "sgd", "rmsprop", "adam" or "adamw", then "adam_1" */
    kt_list variables;         /* default: every trainable one that the loss has a gradient by */
    kt_optional learning_rate; /* at the start; default: 0.01 for SGD, and otherwise 0.001 */
    kt_tensor *learning_rate_tensor; /* a scalar in its place, such as a schedule */
    kt_optional weight_decay; /* w -= w * weight_decay * rate; default: 0.004 for AdamW, else 0 */

    /* At most one of these three. */
    double clipvalue;       /* limits each element of the gradients */
    double clipnorm;        /* limits the norm of each gradient */
    double global_clipnorm; /* limits the norm of all the gradients together */

    double momentum;     /* SGD and RMSprop */
    int64_t nesterov;    /* SGD */
    kt_optional rho;     /* RMSprop; default: 0.9 */
    int64_t centered;    /* RMSprop */
    kt_optional beta_1;  /* Adam and AdamW; default: 0.9 */
    kt_optional beta_2;  /* Adam and AdamW; default: 0.999 */
    int64_t amsgrad;     /* Adam and AdamW */
    kt_optional epsilon; /* all but SGD; default: 1e-7 */

    int64_t distributed;   /* non-zero: every rank has a shard of the batch and the loss is a mean
                              over it; see kt_average_gradients */
    kt_tensor *shard_size; /* this rank's weight; default: the first size of the oldest placeholder
                              behind the gradients, preferring one where that is open */
} kt_optimizer_options;
#define KT_OPTIMIZER(...) KT_OPTIONS(kt_optimizer_options, __VA_ARGS__)

/* A step of gradient descent on the sum of `loss`. Frozen variables stay as they are. */
KT_API kt_list kt_sgd(kt_tensor *loss, const kt_optimizer_options *options);

/* A step of RMSprop. */
KT_API kt_list kt_rmsprop(kt_tensor *loss, const kt_optimizer_options *options);

/* A step of Adam. */
KT_API kt_list kt_adam(kt_tensor *loss, const kt_optimizer_options *options);

/* A step of Adam with decoupled weight decay. */
KT_API kt_list kt_adamw(kt_tensor *loss, const kt_optimizer_options *options);

/* As kt_sgd, from one gradient for each variable. A NULL gradient leaves its variable alone. */
KT_API kt_list kt_sgd_apply(kt_list gradients, kt_list variables,
                            const kt_optimizer_options *options);

/* As kt_rmsprop, from given gradients. */
KT_API kt_list kt_rmsprop_apply(kt_list gradients, kt_list variables,
                                const kt_optimizer_options *options);

/* As kt_adam, from given gradients. */
KT_API kt_list kt_adam_apply(kt_list gradients, kt_list variables,
                             const kt_optimizer_options *options);

/* As kt_adamw, from given gradients. */
KT_API kt_list kt_adamw_apply(kt_list gradients, kt_list variables,
                              const kt_optimizer_options *options);

/* The i64 variable that counts the steps of the optimizer `name`, which may be built later: for a
 * schedule. Gradient: none. */
KT_API kt_tensor *kt_optimizer_iterations(kt_graph *graph, const char *name);

/* Changes the learning rate of the optimizer `name` in a store, for compiled functions too. */
KT_API kt_status kt_set_learning_rate(kt_store *store, const char *name, double learning_rate);

KT_END_DECLS
#endif
