/* Keeping the ranks of a job in step.
 *
 * A roll call comes before every collective and before the commit point. A rank that fails answers
 * the next one with its failure, wherever the others have got to, and all give up the call there.
 * No rank then has to follow a loop or a branch whose condition it never computed. */
#include "runtime/internal.h"

#include <string.h>

/* The words of a roll call, of which each rank learns the maximum. The ranks agree on a word if the
 * maximum of its complement is the complement of its maximum. */
enum {
    ROLL_MODEL,
    ROLL_MODEL_COMPLEMENT,
    ROLL_TOPIC,
    ROLL_TOPIC_COMPLEMENT,
    ROLL_FAILURE, /* 0, or rank_count - rank, so that the lowest rank that failed is heard */
    ROLL_FLAG,
    ROLL_STAYS,
    ROLL_WORDS
};

typedef struct {
    int64_t status;
    kt_message reason;
} ranks_failure;

static bool ranks_are_many(const kt_communicator *table) {
    return table->rank_count > 1;
}

static kt_status ranks_refuse(kt_message *error, const char *reason) {
    snprintf(error->text, sizeof error->text, "%s", reason);
    return KT_ERROR_RANKS;
}

static kt_status ranks_status(int failed, kt_message *error) {
    if (failed == KT_RT_WRONG_THREAD)
        return ranks_refuse(error, "only MPI's main thread may make this call, since MPI was "
                                   "initialized below MPI_THREAD_SERIALIZED");
    return failed ? ranks_refuse(error, "the communicator failed") : KT_OK;
}

/* Fills in `failure` on every rank if any has failed. Returns the communicator's own error. */
static int ranks_exchange(const kt_communicator *table, int64_t *roll, ranks_failure *failure) {
    roll[ROLL_MODEL_COMPLEMENT] = ~roll[ROLL_MODEL];
    roll[ROLL_TOPIC_COMPLEMENT] = ~roll[ROLL_TOPIC];
    roll[ROLL_FAILURE] = failure->status ? table->rank_count - table->rank : 0;
    int failed = table->allreduce(table->user, roll, ROLL_WORDS, KT_I64, KT_REDUCTION_MAX);
    if (failed || !roll[ROLL_FAILURE]) return failed;
    int32_t speaker = (int32_t)(table->rank_count - roll[ROLL_FAILURE]);
    return table->broadcast(table->user, failure, sizeof *failure, speaker);
}

/* Checks that all ranks are well and about to do the same thing. `flag` becomes true on all if it
 * is on any. */
static kt_status ranks_call_roll(const kt_rt_ranks *ranks, uint64_t topic, bool *flag) {
    int64_t roll[ROLL_WORDS] = {[ROLL_MODEL] = (int64_t)ranks->model,
                                [ROLL_TOPIC] = (int64_t)topic,
                                [ROLL_FLAG] = *flag,
                                [ROLL_STAYS] = true};
    ranks_failure failure = {.status = KT_OK};
    int failed = ranks_exchange(&ranks->table, roll, &failure);
    if (failed) return ranks_status(failed, ranks->error);
    if (failure.status) {
        *ranks->error = failure.reason;
        return (kt_status)failure.status;
    }
    if (roll[ROLL_MODEL] != ~roll[ROLL_MODEL_COMPLEMENT])
        return ranks_refuse(ranks->error,
                            "the ranks hold different models, or called different functions");
    if (roll[ROLL_TOPIC] != ~roll[ROLL_TOPIC_COMPLEMENT])
        return ranks_refuse(ranks->error,
                            "the ranks reached different collectives, or gave one different sizes");
    *flag = roll[ROLL_FLAG];
    return KT_OK;
}

/* Returns whether any rank that answered stays in the job. */
static bool ranks_report(const kt_communicator *table, kt_status status, const char *reason,
                         bool stays) {
    int64_t roll[ROLL_WORDS] = {[ROLL_STAYS] = stays};
    ranks_failure failure = {.status = status};
    snprintf(failure.reason.text, sizeof failure.reason.text, "rank %d: %.480s", (int)table->rank,
             reason);
    return ranks_are_many(table) && !ranks_exchange(table, roll, &failure) && roll[ROLL_STAYS];
}

void kt_rt_ranks_fail(const kt_communicator *table, kt_status status, const char *reason) {
    ranks_report(table, status, reason, true);
}

void kt_rt_ranks_leave(const kt_communicator *table) {
    while (ranks_report(table, KT_ERROR_RANKS, "it has left the job", false))
        continue;
}

const char *kt_rt_read_communicator(kt_communicator *table, const kt_communicator *given) {
    if (!kt_rt_read_options(table, sizeof *table, given))
        return "the communicator has no size, or sets a field that this version does not know";
    if (!given) table->rank_count = 1;
    if (table->rank < 0 || table->rank >= table->rank_count)
        return "the communicator's rank is not from 0 to one below its rank count";
    if (ranks_are_many(table) && !(table->allreduce && table->allgather && table->broadcast))
        return "the communicator lacks one of its three functions";
    return NULL;
}

kt_status kt_abandon_call(const kt_communicator *communicator, const char *reason) {
    kt_communicator table;
    if (!reason || kt_rt_read_communicator(&table, communicator)) return KT_ERROR_ARGUMENT;
    kt_rt_ranks_fail(&table, KT_ERROR_RANKS, reason);
    return KT_OK;
}

static kt_status ranks_transfer(const kt_rt_ranks *ranks, const kt_rt_collective *op) {
    const kt_communicator *table = &ranks->table;
    kt_dtype dtype = (kt_dtype)op->dtype;
    size_t count = (size_t)op->count, width = kt_dtype_size(dtype);
    int failed = false;
    if (op->kind == KT_RT_SUM)
        failed = table->allreduce(table->user, op->data, count, dtype, KT_REDUCTION_SUM);
    if (op->kind == KT_RT_BROADCAST)
        failed = table->broadcast(table->user, op->data, count * width, (int32_t)op->value);
    if (op->kind == KT_RT_GATHER)
        failed = table->allgather(table->user, op->data, (size_t)op->value * width, count * width);
    return ranks_status(failed, ranks->error);
}

kt_status kt_rt_ranks_run(const kt_rt_ranks *ranks, const kt_rt_collective *op) {
    const kt_communicator *table = &ranks->table;
    if (op->kind == KT_RT_RANK || op->kind == KT_RT_RANK_COUNT) {
        *(int64_t *)op->data = op->kind == KT_RT_RANK ? table->rank : table->rank_count;
        return KT_OK;
    }
    size_t width = kt_dtype_size((kt_dtype)op->dtype);
    if (op->kind == KT_RT_GATHER && op->value < op->count)
        memset((char *)op->data + op->value * width, 0, (op->count - op->value) * width);

    uint64_t root = op->kind == KT_RT_BROADCAST ? (uint64_t)op->value : 0;
    uint64_t topic = kt_rt_philox(op->count, root, op->kind << 8 | op->dtype);
    kt_status status =
        ranks_are_many(table) ? ranks_call_roll(ranks, topic, &(bool){false}) : KT_OK;
    if (status != KT_OK) return status;
    if (root >= (uint64_t)table->rank_count)
        return ranks_refuse(ranks->error, "the root of a broadcast is not one of the ranks");
    return ranks_are_many(table) && op->count ? ranks_transfer(ranks, op) : KT_OK;
}

kt_status kt_rt_ranks_replicate(const kt_rt_ranks *ranks, kt_store *store, const char *names,
                                bool is_due) {
    if (!ranks_are_many(&ranks->table)) return KT_OK;
    kt_status status = ranks_call_roll(ranks, 0, &is_due);
    for (const char *name = names; is_due && status == KT_OK && *name; name += strlen(name) + 1) {
        static const char reason[] = "a variable that is to come from rank 0 is read-only";
        if (!kt_array_is_read_only(kt_store_find(store, name))) continue;
        kt_rt_ranks_fail(&ranks->table, KT_ERROR_RANKS, reason);
        status = ranks_refuse(ranks->error, reason);
    }
    for (; is_due && status == KT_OK && *names; names += strlen(names) + 1) {
        kt_array *value = kt_store_find(store, names);
        if (!value) continue; /* the compiled code has no use for it */
        int64_t bytes = (int64_t)kt_buffer_bytes(kt_rt_array_type(value));
        void *data = kt_rt_array_borrow(value, true);
        status =
            kt_rt_ranks_run(ranks, &(kt_rt_collective){KT_RT_BROADCAST, KT_U8, bytes, data, 0});
        kt_rt_array_return(value, true);
    }
    return status;
}
