/* Linear models and support vector machines. */
#include "onnx/ops/ml.h"

static kt_tensor *read_matrix(node *n, const char *name, kt_dim rows) {
    reals numbers = node_reals(n, name);
    REQUIRE(n, rows > 0 && numbers.count && numbers.count % rows == 0,
            "attribute '%s' needs %" PRId64 " rows of one length", name, rows);
    return kt_prim_reshape(ml_vector(n, numbers, KT_F32),
                           KT_SHAPE(rows, (kt_dim)numbers.count / rows));
}

/* Of each row of `a` with each row of `b`. */
static kt_tensor *products(kt_tensor *a, kt_tensor *b) {
    return kt_prim_dot(a, KT_INTS(0, 2), b, KT_INTS(1, 2), 2);
}

static kt_tensor *plus_attribute(node *n, kt_tensor *x, const char *name) {
    reals numbers = node_reals(n, name);
    return numbers.count ? kt_add(x, ml_vector(n, numbers, KT_F32)) : x;
}

static kt_tensor *linear_scores(node *n, kt_dim count, const char *intercepts) {
    kt_tensor *y = products(ml_rows(n, KT_F32), read_matrix(n, "coefficients", count));
    return plus_attribute(n, y, intercepts);
}

kt_tensor *import_linear_regressor(node *n) {
    kt_tensor *y = linear_scores(n, node_int(n, "targets", 1), "intercepts");
    return ml_transformed(y, ml_read_transform(n));
}

kt_tensor *import_linear_classifier(node *n) {
    node_int(n, "multi_class", 0); /* it tells how the model was fitted */
    kt_tensor *labels = ml_labels(n, "classlabels_ints");
    kt_dim count = (kt_dim)node_reals(n, "intercepts").count;
    kt_tensor *scores = linear_scores(n, count ? count : size_of(labels, 0), "intercepts");
    if (count == 1 && size_of(labels, 0) == 2) scores = ml_both_classes(scores, false);
    node_set(n, 1, ml_transformed(scores, ml_read_transform(n)));
    return ml_best_label(labels, scores);
}

/* Support vector machines */

/* Of each row with each of `count` support vectors. */
static kt_tensor *kernel_values(node *n, kt_dim count) {
    enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };
    int kind = node_choice(n, "kernel_type", CHOICES("LINEAR", "POLY", "RBF", "SIGMOID"));
    reals given = node_reals(n, "kernel_params");
    kt_tensor *x = ml_rows(n, KT_F32), *vectors = read_matrix(n, "support_vectors", count);
    if (kind == LINEAR) return products(x, vectors);
    REQUIRE(n, given.count == 3, "attribute 'kernel_params' needs 3 numbers");
    double gamma = given.items[0], offset = given.items[1], degree = given.items[2];
    if (kind == RADIAL) {
        kt_tensor *gaps = kt_subtract(kt_expand_dims(x, NULL), kt_transpose(vectors));
        return kt_exp(times(kt_sum(kt_square(gaps), KT_REDUCE(.axis = KT_AXES(1))), -gamma));
    }
    kt_tensor *y = plus(times(products(x, vectors), gamma), offset);
    return kind == SIGMOID ? kt_tanh(y) : kt_pow(y, kt_scalar_like(y, degree));
}

/* Without support vectors, the coefficients weigh the features themselves. */
static kt_tensor *scores_without_vectors(node *n, kt_dim count) {
    node_string(n, "kernel_type", "");
    node_reals(n, "kernel_params");
    return linear_scores(n, count, "rho");
}

kt_tensor *import_svm_regressor(node *n) {
    kt_dim count = node_int(n, "n_supports", 0);
    kt_tensor *y =
        count ? plus_attribute(
                    n, products(kernel_values(n, count), read_matrix(n, "coefficients", 1)), "rho")
              : scores_without_vectors(n, 1);
    if (node_int(n, "one_class", 0))
        y = kt_where(kt_greater(y, kt_scalar_like(y, 0)), kt_scalar_like(y, 1),
                     kt_scalar_like(y, -1));
    return ml_transformed(y, ml_read_transform(n));
}

/* A classifier holds a duel for each pair of classes i < j, in this order. */
typedef struct {
    kt_tensor *first, *second; /* where in [classes, classes - 1] each side's sum lies */
    kt_tensor *of_pair;        /* [classes, classes]: the duel of two classes */
    kt_tensor *rows, *columns; /* their coordinates */
} duels;

static duels list_duels(const node *n, kt_dim classes) {
    enum { MOST_CLASSES = 1 << 10 };
    REQUIRE(n, classes >= 2 && classes <= MOST_CLASSES, "it takes from 2 to %d classes",
            MOST_CLASSES);
    size_t count = 0, square = (size_t)(classes * classes);
    int64_t *first = NEW_ARRAY(&n->im->memory, int64_t, 3 * square);
    int64_t *second = first + square, *of_pair = second + square;
    for (kt_dim i = 0; i < classes; i++) {
        for (kt_dim j = i + 1; j < classes; j++, count++) {
            first[count] = i * (classes - 1) + j - 1;
            second[count] = j * (classes - 1) + i;
            of_pair[i * classes + j] = of_pair[j * classes + i] = (int64_t)count;
        }
    }
    kt_ints shape = KT_SHAPE(classes, classes);
    return (duels){ml_integer_vector(n, (kt_ints){count, first}),
                   ml_integer_vector(n, (kt_ints){count, second}),
                   kt_prim_constant(n->g, KT_I64, shape, of_pair),
                   kt_prim_iota(n->g, KT_I64, shape, 0), kt_prim_iota(n->g, KT_I64, shape, 1)};
}

/* The vectors of a class have a row of coefficients against each other class. */
static kt_tensor *duel_margins(node *n, const duels *all, kt_ints counts) {
    kt_dim total = 0, start = 0;
    FOR_EACH (count, counts)
        total += *count;
    kt_tensor *values = kernel_values(n, total);
    kt_tensor *weights = read_matrix(n, "coefficients", (kt_dim)counts.count - 1);
    kt_tensor **parts = NEW_ARRAY(&n->im->memory, kt_tensor *, counts.count);
    for (size_t i = 0; i < counts.count; start += counts.items[i++])
        parts[i] = products(onnx_slice(values, 1, start, counts.items[i]),
                            onnx_slice(weights, 1, start, counts.items[i]));
    kt_tensor *sums = kt_prim_concatenate((kt_list){counts.count, parts}, 1);
    return plus_attribute(
        n, kt_add(kt_prim_gather(sums, all->first, 1), kt_prim_gather(sums, all->second, 1)),
        "rho");
}

/* From the first side's share of each duel to [rows, classes, classes]: that of i against j. */
static kt_tensor *shares_by_pair(const duels *all, kt_tensor *shares) {
    kt_tensor *spread = kt_prim_gather(shares, all->of_pair, 1);
    spread = kt_where(kt_less(all->rows, all->columns), spread, plus(kt_negative(spread), 1));
    return kt_where(kt_equal(all->rows, all->columns), kt_scalar_like(spread, 0), spread);
}

/* The probabilities p that agree best with all the duels minimize p Q p (Wu, Lin and Weng, 2004).
 * The search ends early, so its steps and its tolerance are those of LIBSVM. */

/* p Q p - Q p, which is 0 at the minimum. */
static kt_tensor *residuals(kt_tensor *q, kt_tensor *p) {
    kt_tensor *qp = kt_einsum("nij,nj->ni", q, p);
    return kt_subtract(kt_expand_dims(kt_einsum("ni,ni->n", p, qp), NULL), qp);
}

static kt_tensor *rows_in_search(kt_tensor *q, kt_tensor *p) {
    kt_tensor *tolerance = kt_scalar_like(p, 0.005 / (double)size_of(p, 1));
    return kt_any(kt_greater_equal(kt_abs(residuals(q, p)), tolerance),
                  KT_REDUCE(.axis = KT_AXES(1), .keepdims = true));
}

static void adjust_class(void *q, kt_tensor *index, kt_list carries, kt_list elements,
                         kt_results *results) {
    (void)elements;
    kt_tensor *p = carries.items[0];
    kt_tensor *curvature = kt_prim_gather(kt_prim_gather(q, index, 1), index, 1);
    kt_tensor *step = kt_prim_div(kt_prim_gather(residuals(q, p), index, 1), curvature);
    kt_tensor *classes = onnx_positions(kt_tensor_graph(p), KT_I64, size_of(p, 1), 1, 2);
    step = kt_expand_dims(step, NULL);
    p = kt_where(kt_equal(classes, index), kt_add(p, step), p);
    kt_yield(results, KT_LIST(kt_prim_div(p, plus(step, 1))));
}

static kt_tensor *searches_on(void *q, kt_list carries) {
    return kt_any(rows_in_search(q, carries.items[0]), NULL);
}

static void sweep_classes(void *q, kt_list carries, kt_results *results) {
    kt_tensor *p = carries.items[0];
    kt_list swept = kt_scan(kt_tensor_graph(p), adjust_class, q, carries, KT_NO_TENSORS,
                            KT_SCAN(.length = size_of(p, 1)));
    if (swept.count) kt_yield(results, KT_LIST(kt_where(rows_in_search(q, p), swept.items[0], p)));
}

static kt_tensor *coupled_probabilities(node *n, const duels *all, kt_tensor *margins) {
    enum { MOST_SWEEPS = 100 };
    kt_tensor *slopes = ml_vector(n, node_reals(n, "prob_a"), KT_F32);
    kt_tensor *odds = kt_negative(plus_attribute(n, kt_multiply(margins, slopes), "prob_b"));
    kt_tensor *wins = shares_by_pair(
        all, kt_clip(kt_sigmoid(odds), kt_scalar_like(odds, 1e-7), kt_scalar_like(odds, 1 - 1e-7)));
    kt_tensor *losses = onnx_move_axis(wins, 2, 1);
    kt_tensor *diagonal =
        kt_sum(kt_square(losses), KT_REDUCE(.axis = KT_AXES(2), .keepdims = true));
    kt_tensor *q = kt_where(kt_equal(all->rows, all->columns), diagonal,
                            kt_negative(kt_multiply(wins, losses)));
    kt_tensor *even =
        kt_full(n->g, KT_F32, KT_SHAPE(size_of(q, 0), size_of(q, 1)), 1 / (double)size_of(q, 1));
    kt_list found = kt_while_loop(searches_on, sweep_classes, q, KT_LIST(even),
                                  KT_WHILE_LOOP(.max_iterations = KT_SOME(MOST_SWEEPS)));
    onnx_check(n->im);
    return found.items[0];
}

kt_tensor *import_svm_classifier(node *n) {
    kt_tensor *labels = ml_labels(n, "classlabels_ints");
    kt_ints counts = node_ints(n, "vectors_per_class");
    kt_tensor *scores, *votes;
    if (counts.count) {
        duels all = list_duels(n, (kt_dim)counts.count);
        scores = duel_margins(n, &all, counts);
        kt_tensor *wins = cast_like(kt_greater(scores, kt_scalar_like(scores, 0)), scores);
        votes = kt_sum(shares_by_pair(&all, wins), KT_REDUCE(.axis = KT_AXES(2)));
        if (node_reals(n, "prob_a").count)
            scores = coupled_probabilities(n, &all, scores);
        else if (counts.count == 2)
            scores = ml_both_classes(scores, false);
    } else {
        votes = scores = scores_without_vectors(n, size_of(labels, 0));
    }
    node_reals(n, "prob_b"); /* it may be there, and empty */
    node_set(n, 1, ml_transformed(scores, ml_read_transform(n)));
    return ml_best_label(labels, votes);
}
