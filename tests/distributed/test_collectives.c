/* The collectives and their gradients, against arithmetic. */
#include <mpi.h>

#include "job.h"

/* The sum of r + 1 over the ranks r below `end`. */
static int triangle(int end) {
    return end * (end + 1) / 2;
}

/* Element i is (rank + 1) * (i + 1). */
static kt_tensor *ramp(kt_graph *g, kt_dtype dtype, kt_ints shape) {
    double elements[64];
    for (int i = 0; i < 64; i++)
        elements[i] = (rank + 1) * (i + 1);
    return kt_cast(kt_constant(g, KT_F64, shape, elements), dtype);
}

/* By x, of the sum over the ranks of y * ramp. */
static kt_tensor *weighted_gradient(kt_tensor *y, kt_tensor *x) {
    kt_tensor *weights = ramp(kt_tensor_graph(y), KT_F32, kt_tensor_shape(y));
    return kt_gradients(kt_multiply(y, weights), KT_LIST(x)).items[0];
}

static void knows_rank_and_size(kt_graph *g) {
    if (rank == 1) EXPECT_ELEMENTS(kt_communicator_rank(g), 1, 1); /* the others take no part */
    EXPECT_ELEMENTS(kt_communicator_size(g), 1, rank_count);
}

static void sums(kt_graph *g) {
    const kt_dtype dtypes[] = {KT_F32, KT_U8, KT_F64, KT_F16, KT_I64, KT_F32};
    kt_tensor *parts[6];
    for (int i = 0; i < 6; i++)
        parts[i] = ramp(g, dtypes[i], KT_SHAPE(3));
    kt_list totals = kt_allreduce_list((kt_list){6, parts}, NULL);
    for (int i = 0; i < 6; i++) {
        EXPECT(kt_tensor_dtype(totals.items[i]) == dtypes[i]);
        parts[i] = kt_cast(totals.items[i], KT_F64);
    }
    EXPECT_ELEMENTS(kt_concatenate((kt_list){6, parts}, NULL), 18,
                    triangle(rank_count) * (i % 3 + 1));

    kt_tensor *x = ramp(g, KT_F32, KT_SHAPE(5));
    kt_tensor *mean = kt_allreduce(x, KT_ALLREDUCE(.mean = true));
    EXPECT_ELEMENTS(kt_subtract(mean, x), 5, ((rank_count + 1) / 2.0 - (rank + 1)) * (i + 1));
    EXPECT_ELEMENTS(weighted_gradient(mean, x), 5, (rank_count + 1) / 2.0 * (i + 1));
}

/* Buckets are planned for the maximum, so these two go in one each. */
static void sums_in_several_buckets(kt_graph *g) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 5 << 20)));
    kt_list totals = kt_allreduce_list(KT_LIST(x, kt_square(x)), NULL);
    kt_function(g, "both", KT_LIST(x), totals, NULL);
    kt_array *found[2];
    kt_run(g, "both", &(kt_buffer){KT_F32, 1, &(int64_t){1}, &(float){3}}, 1, found, 2, NULL);
    EXPECT_NO_ERROR(kt_graph_error(g));
    for (int i = 0; i < 2; i++) {
        EXPECT(*(float *)kt_array_buffer(found[i])->data == (i ? 9 : 3) * rank_count);
        kt_array_release(found[i]);
    }
}

static void broadcasts(kt_graph *g) {
    kt_tensor *x = ramp(g, KT_F32, KT_SHAPE(4)), *y = kt_broadcast(x, 1);
    EXPECT_ELEMENTS(y, 4, 2 * (i + 1));
    EXPECT_ELEMENTS(weighted_gradient(y, x), 4, rank == 1 ? triangle(rank_count) * (i + 1) : 0);
    EXPECT(!kt_eval(kt_broadcast(x, rank_count)));
    EXPECT_TEXT(kt_graph_error(g), "the root of a broadcast is not one of the ranks");
    kt_graph_clear_error(g);
}

/* Rank r gives r + 1 rows of two elements. */
static double gathered_element(int index) {
    for (int r = 0; r < rank_count; r++)
        if (index < 2 * triangle(r + 1)) return (r + 1) * (index - 2 * triangle(r) + 1);
    return 0;
}

static void gathers(kt_graph *g) {
    kt_tensor *x = ramp(g, KT_F32, KT_SHAPE(rank + 1, 2));
    kt_allgather_result all = kt_allgather(x, 7);
    EXPECT_ELEMENTS(all.values, 14, gathered_element(i));
    EXPECT_ELEMENTS(all.count, 1, triangle(rank_count));
    EXPECT_ELEMENTS(weighted_gradient(all.values, x), 2 * (rank + 1),
                    triangle(rank_count) * (2 * triangle(rank) + i + 1));
    EXPECT(!kt_eval(kt_allgather(x, triangle(rank_count) - 1).values));
    EXPECT_TEXT(kt_graph_error(g), "more rows together than the maximum");
    kt_graph_clear_error(g);
}

/* Its operand never changes, so only its being an effect keeps it in the loop. */
static void add_sum(void *user, kt_tensor *step, kt_list carries, kt_list elements,
                    kt_results *results) {
    (void)step, (void)elements;
    kt_yield(results, KT_LIST(kt_add(carries.items[0], kt_allreduce(user, NULL))));
}

static kt_tensor *repeated_sum(kt_tensor *x, int64_t times) {
    return kt_scan(kt_tensor_graph(x), add_sum, x, KT_LIST(x), KT_NO_TENSORS,
                   KT_SCAN(.length = times))
        .items[0];
}

static void works_in_loops(kt_graph *g) {
    kt_tensor *x = ramp(g, KT_F32, KT_SHAPE(2)), *y = repeated_sum(x, 3);
    EXPECT_ELEMENTS(y, 2, (rank + 1 + 3 * triangle(rank_count)) * (i + 1));
    EXPECT_ELEMENTS(weighted_gradient(y, x), 2, (rank + 1 + 3 * triangle(rank_count)) * (i + 1));
}

static void expect_out_of_step(kt_tensor *x) {
    kt_graph *g = kt_tensor_graph(x);
    kt_array *value;
    EXPECT(kt_eval_list(KT_LIST(x), &value) == KT_ERROR_RANKS);
    EXPECT_TEXT(kt_graph_error(g), "different collectives, or gave one different sizes");
    kt_graph_clear_error(g);
}

static void refuses_ranks_out_of_step(kt_graph *g) {
    expect_out_of_step(repeated_sum(ramp(g, KT_F32, KT_SHAPE(2)), 2 + rank));
    expect_out_of_step(kt_allreduce(ramp(g, KT_F32, KT_SHAPE(1 + rank)), NULL));
    expect_out_of_step(kt_broadcast(ramp(g, KT_F32, KT_SHAPE(2)), rank));
}

static void add_checked_sum(void *user, kt_tensor *step, kt_list carries, kt_list elements,
                            kt_results *results) {
    kt_tensor *bad_step = kt_scalar_like(step, rank == 1 ? 2 : -1);
    kt_tensor *checked = kt_assert(user, kt_not_equal(step, bad_step), "a bad step");
    add_sum(checked, step, carries, elements, results);
}

static void expect_failure_everywhere(kt_tensor *update, const char *message) {
    kt_graph *g = kt_tensor_graph(update);
    uint64_t before = hash_of_variables(kt_graph_store(g));
    kt_array *value;
    EXPECT(kt_eval_list(KT_LIST(update), &value) == KT_ERROR_CHECK);
    EXPECT_TEXT(kt_graph_error(g), message);
    if (rank != 1) EXPECT_TEXT(kt_graph_error(g), "rank 1: ");
    EXPECT(hash_of_variables(kt_graph_store(g)) == before);
    kt_graph_clear_error(g);
}

static void fails_together(kt_graph *g) {
    kt_tensor *v = kt_ones(g, "v", KT_F32, KT_SHAPE(2));
    kt_list looped =
        kt_scan(g, add_checked_sum, v, KT_LIST(v), KT_NO_TENSORS, KT_SCAN(.length = 4));
    expect_failure_everywhere(kt_update(v, looped.items[0]), "a bad step");

    kt_tensor *updated = kt_update(v, kt_allreduce(v, NULL));
    kt_tensor *is_well = kt_scalar(g, KT_BOOL, rank != 1);
    expect_failure_everywhere(kt_assert(updated, is_well, "after the last"), "after the last");
    EXPECT_ELEMENTS(updated, 2, rank_count);
}

void test_collectives(void) {
    kt_graph *g = job_graph();
    knows_rank_and_size(g);
    sums(g);
    sums_in_several_buckets(g);
    broadcasts(g);
    gathers(g);
    works_in_loops(g);
    refuses_ranks_out_of_step(g);
    fails_together(g);
    kt_graph_free(g);
}

/* Of two or three ranks, the even ones form one job and rank 1 another. */
static void takes_the_callers_communicator(int color) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, color, rank, &half);
    kt_communicator *own = kt_mpi_open(&half, NULL);
    MPI_Comm_free(&half);
    kt_graph *g = kt_graph_new();
    kt_set_communicator(g, own);
    kt_tensor *sum = kt_allreduce(kt_scalar(g, KT_F32, rank), NULL);
    EXPECT_ELEMENTS(sum, 1, color ? 1 : 2 * (rank_count - 2));
    kt_graph_free(g);
    kt_mpi_close(own);
}

static void nobody_waits_for_a_rank_that_gives_up(void) {
    kt_communicator *own = kt_mpi_open(NULL, NULL);
    kt_graph *g = kt_graph_new();
    kt_set_communicator(g, own);
    kt_tensor *sum = kt_allreduce(kt_scalar(g, KT_F32, 1), NULL);
    if (rank == 1) EXPECT(kt_abandon_call(own, "no data") == KT_OK);
    for (int call = 0; rank != 1 && call < 3; call++) {
        EXPECT(!kt_eval(sum));
        EXPECT_TEXT(kt_graph_error(g), call ? "rank 1: it has left the job" : "rank 1: no data");
        kt_graph_clear_error(g);
    }
    kt_graph_free(g);
    kt_mpi_close(own);
}

void test_communicators(void) {
    takes_the_callers_communicator(rank % 2);
    nobody_waits_for_a_rank_that_gives_up();

    kt_message error;
    EXPECT(!kt_mpi_open(&(MPI_Comm){MPI_COMM_NULL}, &error));
    EXPECT_TEXT(error.text, "MPI_COMM_NULL");
    kt_graph *g = kt_graph_new();
    kt_communicator broken = *world;
    broken.allgather = NULL;
    EXPECT(kt_set_communicator(g, &broken) == KT_ERROR_ARGUMENT);
    EXPECT_TEXT(kt_graph_error(g), "lacks one of its three functions");
    kt_graph_free(g);
}
