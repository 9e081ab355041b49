/* CTC, against the sum over every alignment. */
#include "fixture.h"

SUITE(ctc);

/* A label is coded as a number whose digits, in base CLASSES, are its classes plus 1. */
enum { BATCH = 3, TIME = 5, CLASSES = 3, BLANK = CLASSES - 1, CODES = 243 };
static const int input_lengths[BATCH] = {5, 3, 4};

static kt_tensor *probabilities(void) {
    return test_random(g, KT_F64, KT_SHAPE(BATCH, TIME, CLASSES), 0.05, 1, 1);
}

static kt_tensor *lengths(void) {
    return kt_constant(g, KT_I32, KT_SHAPE(BATCH), input_lengths);
}

static void sum_alignments(double *by_code, test_values p, int row) {
    for (int alignment = 0; alignment < (int)pow(CLASSES, input_lengths[row]); alignment++) {
        double product = 1;
        int code = 0, previous = BLANK;
        for (int t = 0, rest = alignment; t < input_lengths[row]; t++, rest /= CLASSES) {
            const double *step = &p.items[(row * TIME + t) * CLASSES];
            int label = rest % CLASSES;
            product *= (step[label] + 1e-7) / (step[0] + step[1] + step[2] + 3e-7);
            if (label != BLANK && label != previous) code = code * CLASSES + label + 1;
            previous = label;
        }
        by_code[code] += product;
    }
}

static int code_of(const double *labels, int count) {
    int code = 0;
    for (int i = 0; i < count && labels[i] >= 0; i++)
        code = code * CLASSES + (int)labels[i] + 1;
    return code;
}

Test(ctc, cost_sums_every_alignment) {
    const double labels[][BATCH * 3] = {
        {0, 0, 0, 1, 0, 1, 1, 1, -1},
        {1, -1, -1, -1, -1, -1, 0, 1, 1},
        {0, 1, -1, 1, 1, 0, 0, 0, 0}, /* the last two have no room for their blanks */
    };
    kt_tensor *p = probabilities();
    for (int i = 0; i < 3; i++) {
        kt_tensor *y = kt_constant(g, KT_F64, KT_SHAPE(BATCH, 3), labels[i]);
        kt_tensor *counts =
            kt_sum(kt_cast(kt_greater_equal(y, F64(0)), KT_I32), KT_REDUCE(KT_AXES(1), 1));
        double expected[BATCH];
        for (int row = 0; row < BATCH; row++) {
            double by_code[CODES] = {0};
            sum_alignments(by_code, test_eval(p), row);
            expected[row] = -log(by_code[code_of(&labels[i][3 * row], 3)]);
        }
        kt_tensor *cost = kt_ctc_batch_cost(y, p, lengths(), counts);
        expect_type(cost, KT_F64, KT_SHAPE(BATCH, 1));
        expect_near(cost, ((test_values){BATCH, expected}), 1e-12);
        expect_values(kt_all(kt_isfinite(gradient(cost, p)), NULL), VALUES(true));
    }
}

static kt_tensor *cost_of(kt_list in, void *context) {
    (void)context;
    kt_tensor *y = test_constant(g, KT_I32, KT_SHAPE(BATCH, 2), VALUES(0, 0, 1, 0, 1, 9));
    return kt_ctc_batch_cost(y, in.items[0], lengths(), VECTOR_OF(KT_I32, 2, 2, 1));
}

Test(ctc, cost_differentiates_twice) {
    expect_gradients(cost_of, NULL, KT_LIST(probabilities()));
}

Test(ctc, a_wide_beam_ranks_every_label) {
    enum { PATHS = 12 }; /* the shortest row has only 9 labels */
    kt_tensor *p = probabilities();
    kt_ctc_decode_result decoded = kt_ctc_decode(
        p, lengths(), KT_CTC_DECODE(.beam_search = 1, .top_paths = PATHS, .keep_repeated = 1));
    test_values scores = test_eval(decoded.scores),
                paths = test_eval(kt_stack(decoded.paths, NULL));
    for (int row = 0; row < BATCH; row++) {
        double by_code[CODES] = {0};
        sum_alignments(by_code, test_eval(p), row);
        for (int rank = 0; rank < PATHS; rank++) {
            int best = 0;
            for (int code = 0; code < CODES; code++)
                if (by_code[code] > by_code[best]) best = code;
            cr_expect(test_is_close(scores.items[row * PATHS + rank], log(by_code[best]), 1e-12));
            cr_expect_eq(code_of(&paths.items[(rank * BATCH + row) * TIME], TIME), best);
            by_code[best] = 0;
        }
    }
}

Test(ctc, a_narrow_beam_loses_the_alignments_that_it_prunes) {
    kt_tensor *p = test_constant(g, KT_F64, KT_SHAPE(1, 2, 2), VALUES(0.4, 0.6, 0.4, 0.6));
    kt_ctc_decode_result narrow = kt_ctc_decode(p, F32(2), KT_CTC_DECODE(1, .beam_width = 1));
    expect_values(narrow.scores, VALUES(log(0.36)));
    expect_values(narrow.paths.items[0], VALUES(-1, -1));
    kt_ctc_decode_result wide = kt_ctc_decode(p, F32(2), KT_CTC_DECODE(1, .beam_width = 2));
    expect_values(wide.scores, VALUES(log(0.64)));
    expect_values(wide.paths.items[0], VALUES(0, -1));
}

Test(ctc, neighbours_that_a_blank_separates) {
    kt_tensor *p =
        kt_one_hot(test_constant(g, KT_I32, KT_SHAPE(1, 6), VALUES(0, 2, 0, 0, 1, 0)), 3);
    for (int beam_search = 0; beam_search < 2; beam_search++) {
        kt_ctc_decode_result decoded =
            kt_ctc_decode(p, F32(5), KT_CTC_DECODE(beam_search, .keep_repeated = 1));
        expect_type(decoded.paths.items[0], KT_I64, KT_SHAPE(1, 6));
        expect_values(decoded.paths.items[0], VALUES(0, 0, 1, -1, -1, -1));
    }
    expect_values(kt_ctc_decode(p, F32(5), KT_CTC_DECODE(.beam_search = 1)).paths.items[0],
                  VALUES(0, 1, -1, -1, -1, -1));
    kt_tensor *halved = kt_multiply(p, F32(0.5));
    expect_values(kt_ctc_decode(halved, F32(5), NULL).scores, VALUES(-5 * log(0.5 + 1e-7)));
}

Test(ctc, logits_may_have_their_blank_first) {
    kt_set_epsilon(g, 1e-30);
    kt_tensor *p = probabilities(), *counts = VECTOR_OF(KT_I32, 2, 2, 1);
    kt_tensor *logits = kt_log(kt_take(p, VECTOR_OF(KT_I32, BLANK, 0, 1), KT_AXIS(2)));
    kt_tensor *y = test_constant(g, KT_I32, KT_SHAPE(BATCH, 2), VALUES(0, 0, 1, 0, 1, 0));
    expect_same(kt_ctc_loss(kt_add(y, kt_scalar_like(y, 1)), logits, counts, lengths(), NULL),
                kt_flatten(kt_ctc_batch_cost(y, p, lengths(), counts)), 1e-12);
    kt_ctc_decode_result first = kt_ctc_decode(
        logits, lengths(), KT_CTC_DECODE(1, 4, 3, .from_logits = 1, .mask_index = KT_SOME(0)));
    expect_same(first.scores, kt_ctc_decode(p, lengths(), KT_CTC_DECODE(1, 4, 3)).scores, 1e-12);
    kt_ctc_loss(y, logits, counts, lengths(), KT_CTC_LOSS(.mask_index = CLASSES));
    expect_error(g, "the number of classes");
}

Test(ctc, a_greedy_search_can_keep_every_step) {
    kt_tensor *p = kt_one_hot(kt_reshape(VECTOR_OF(KT_I32, 0, 0, 2, 1), KT_SHAPE(1, 4)), 3);
    kt_ctc_decode_result decoded =
        kt_ctc_decode(p, F32(4), KT_CTC_DECODE(.every_step = 1, .from_logits = 1));
    expect_values(decoded.paths.items[0], VALUES(0, 0, 1, -1));
    expect_values(decoded.scores, VALUES(-4));
}

Test(ctc, errors) {
    kt_tensor *p = noise(KT_SHAPE(1, 2, 3)), *y = kt_reshape(F32(1, 2), KT_SHAPE(1, 2));
    cr_expect_null(kt_eval(kt_ctc_batch_cost(y, p, F32(2), F32(2))));
    expect_error(g, "a label is out of range");
    cr_expect_null(kt_eval(kt_ctc_batch_cost(y, p, F32(0), F32(1))));
    expect_error(g, "a label is longer than its input");
    cr_expect_null(kt_eval(kt_ctc_decode(p, F32(3), NULL).scores));
    expect_error(g, "an input length is out of range");
    kt_ctc_batch_cost(y, y, F32(2), F32(1));
    expect_error(g, "y_pred must have rank 3");
    kt_ctc_batch_cost(y, p, F32(2), F32(1, 1));
    expect_error(g, "the batch sizes differ");
    cr_expect_eq(kt_ctc_decode(p, F32(2), KT_CTC_DECODE(1, 2, 3)).paths.count, 0);
    expect_error(g, "top_paths <= beam_width");
}
