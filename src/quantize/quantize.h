/* The stages of kt_quantize_graph. Nothing in a graph changes, so each function is built again over
 * narrow constants, and takes the place of the old one only when all has gone well. */
#ifndef QUANTIZE_QUANTIZE_H
#define QUANTIZE_QUANTIZE_H

#include <math.h>

#include "frontend/formula.h"
#include "ir/rewrite.h"
#include "keratin/quantize.h"

enum { MOST_VIEWS = 32 }; /* that a search looks through, which bounds the recursion after it */

/* A frozen tensor that a product or a gather reads. */
typedef struct weight {
    kt_tensor *original; /* a variable or a constant */
    axis_set summed;     /* its other axes tell channels apart, which have their own scales */
    bool is_multiplied;  /* or else only gathered */

    /* Once it is narrowed. The format is 0 if it stays as it is. */
    kt_weights_format format;
    kt_tensor *stored, *scales;
    kt_tensor *decoded; /* of the original's type */
} weight;

typedef struct {
    kt_graph *g;
    arena *scratch;
    kt_weights_format format;
    kt_quantize_graph_options options;
    map varying; /* the names of the variables that are not frozen */
    map weights; /* by their originals */
    VECTOR(weight *) in_order;
} narrowing;

/* find.c */

bool is_frozen(const narrowing *n, const kt_tensor *x);

/* Adds the weights that a region reads. */
void find_weights(narrowing *n, const ir_region *region);

/* The narrowed weight that operand `side` of a dot is a view of, if the dot sums within its
 * channels. Otherwise NULL. */
weight *weight_of_operand(const narrowing *n, const kt_tensor *dot, size_t side);

/* The same views as lead from a weight to `view`, of another tensor of its type. */
kt_tensor *view_again(const kt_tensor *view, kt_tensor *other);

/* weights.c */

/* Rounds the weight's present value, unless that would save nothing or lose an element. */
void narrow_weight(narrowing *n, weight *w);

/* A gather that decodes only what it picks, or NULL. */
kt_tensor *gather_narrow(const weight *w, kt_tensor *indices, int axis);

/* A dot in integers, where operand `side` is the weight and `x` stands for the other; or NULL. */
kt_tensor *multiply_narrow(const weight *w, const kt_tensor *dot, size_t side, kt_tensor *x);

/* norms.c. Returns the function with each scaling of a product's channels moved into the scales of
 * its weights. */
ir_function fold_norms(narrowing *n, const ir_function *function);

/* activations.c. Returns the function with the inputs of its products rounded to u8. */
ir_function round_activations(narrowing *n, const ir_function *function);

/* samples.c */

/* Without what belongs to training, so that running it changes no variable. */
ir_function for_samples(narrowing *n, const ir_function *function);

typedef struct {
    const ir_function *function; /* whose inputs the samples are */
    const kt_buffer *samples;
    size_t sample_count;

    /* The second list may be left out, or is another version of the first. Each has a function of
     * its own, since a size that depends on data may differ between them. */
    kt_list outputs[2];

    /* Receives both versions of each output of each call. */
    void (*take)(void *context, size_t index, const kt_buffer *first, const kt_buffer *second);
    void *context;
} sample_run;

void run_on_samples(narrowing *n, const sample_run *run);

/* A NaN in either stays. */
static inline double larger(double a, double b) {
    return b > a || isnan(b) ? b : a;
}

/* errors.c. Tells how far each output has moved, on the samples of the option `inputs`. */
void report_errors(narrowing *n, const ir_function *old, const ir_function *narrow,
                   kt_quantize_report *report);

/* graph.c */

/* A copy of a node over new operands. What the frontend noted of the old ones is left behind. */
kt_tensor *keep_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft);

/* The function over the same inputs, with each node as the rewriter has it. */
ir_function rewrite_function(ir_rewriter *r, const ir_function *function);

#endif
