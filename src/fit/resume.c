/* A run in a file: a checkpoint with three more tensors. */
#include "fit/fit.h"
#include "runtime/for_compiler.h"
#include "support/hash.h"

#define IDENTITY "keratin/fit/identity"
#define BATCHES "keratin/fit/batches"
#define TOTALS "keratin/fit/totals"

static uint64_t with_bytes(uint64_t hash, const void *data, size_t bytes) {
    return hash_mix(hash, hash_bytes(data, bytes));
}

static uint64_t with_examples(uint64_t hash, const pass *p) {
    for (size_t i = 0; i < p->function.inputs.count; i++) {
        const column *c = &p->columns[i];
        for (int64_t place = 0; place < p->row_count; place++)
            hash = with_bytes(hash, c->rows + p->order[place] * c->row_bytes, c->row_bytes);
    }
    return hash;
}

static uint64_t with_variables(uint64_t hash, const kt_store *store) {
    for (size_t i = 0; i < kt_store_count(store); i++) {
        const char *name = kt_store_name(store, i);
        kt_array *value = kt_store_find(store, name);
        hash = with_bytes(hash, name, strlen(name));
        size_t bytes = kt_buffer_bytes(kt_rt_array_type(value));
        hash = with_bytes(hash, kt_rt_array_borrow(value, false), bytes);
        kt_rt_array_return(value, false);
    }
    return hash;
}

/* An optimizer without slots leaves no other trace of which weights it trains. */
static uint64_t with_names(uint64_t hash, kt_list variables) {
    FOR_EACH (x, variables)
        hash = with_bytes(hash, kt_tensor_name(*x), strlen(kt_tensor_name(*x)));
    return hash;
}

uint64_t fit_identity(kt_fit *fit) {
    const kt_fit_options *o = &fit->options;
    const uint64_t numbers[] = {o->batch_size, o->no_shuffle != 0,          o->seed,
                                o->schedule,   o->schedule ? o->epochs : 0, o->ignore_label.is_set};
    uint64_t hash = hash_bytes(numbers, sizeof numbers);
    hash = with_bytes(hash, &o->ignore_label.value, sizeof(double));
    if (o->recipe) hash = with_bytes(hash, o->recipe, strlen(o->recipe));
    hash = with_examples(with_examples(hash, &fit->passes[TRAINING]), &fit->passes[VALIDATION]);
    hash = with_names(hash, kt_trainable_variables(fit->g));
    return with_variables(hash, kt_graph_store(fit->g));
}

static bool add_copy(kt_store *store, const char *name, kt_dtype dtype, const void *data,
                     size_t bytes) {
    kt_array *array = kt_array_new(dtype, 1, &(int64_t){bytes / kt_dtype_size(dtype)}, data);
    bool is_added = array && kt_store_add(store, name, array) == KT_OK;
    kt_array_release(array);
    return is_added;
}

/* A store that shares the variables, and has a copy of the position. NULL without memory. */
static kt_store *new_snapshot(const kt_fit *fit) {
    const kt_store *variables = kt_graph_store(fit->g);
    kt_store *all = kt_store_new();
    bool is_whole = all && add_copy(all, IDENTITY, KT_U64, &fit->identity, sizeof fit->identity) &&
                    add_copy(all, BATCHES, KT_I64, &fit->at.batches_done, sizeof(int64_t)) &&
                    add_copy(all, TOTALS, KT_F64, fit->at.totals, sizeof fit->at.totals);
    for (size_t i = 0; is_whole && i < kt_store_count(variables); i++) {
        const char *name = kt_store_name(variables, i);
        kt_array *value = kt_store_find(variables, name);
        if (!kt_array_is_read_only(value)) is_whole = kt_store_add(all, name, value) == KT_OK;
    }
    if (!is_whole) kt_store_release(all);
    return is_whole ? all : NULL;
}

static kt_status conclude(kt_fit *fit, kt_store *snapshot, kt_status status, const char *error) {
    kt_store_release(snapshot);
    if (status != KT_OK) kt_graph_fail(fit->g, error);
    return status;
}

kt_status kt_fit_save(kt_fit *fit, const char *path) {
    if (!fit) return KT_ERROR_ARGUMENT;
    if (kt_graph_error(fit->g)) return KT_ERROR_GRAPH;
    kt_message error = {"out of memory"};
    kt_store *snapshot = new_snapshot(fit);
    kt_status status = snapshot ? kt_store_save(snapshot, path, &error) : KT_ERROR_MEMORY;
    return conclude(fit, snapshot, status, error.text);
}

static const void *data_of(const kt_store *store, const char *name) {
    return kt_array_buffer(kt_store_find(store, name))->data;
}

/* Reads none of the variables, so a refusal changes nothing. */
static kt_status check_file(kt_fit *fit, const char *path) {
    kt_message error = {"out of memory"};
    kt_store *head = kt_store_new();
    kt_status status = KT_ERROR_MEMORY;
    if (head && add_copy(head, IDENTITY, KT_U64, NULL, sizeof(uint64_t)) &&
        add_copy(head, BATCHES, KT_I64, NULL, sizeof(int64_t)))
        status = kt_store_load(head, path, KT_LOAD(.ignore_extra = true), &error);
    if (status != KT_OK) return conclude(fit, head, status, error.text);

    int64_t done = *(const int64_t *)data_of(head, BATCHES);
    int64_t each = fit->progress.training.batches + fit->progress.validation.batches;
    text *refusal = SHORT_TEXT(1024);
    if (*(const uint64_t *)data_of(head, IDENTITY) != fit->identity || done < 0)
        text_printf(refusal, "'%s' is of a run with another model, other data or other options",
                    path);
    else if (ceil_div(done, each) > fit->options.epochs)
        text_printf(refusal, "'%s' is of a run that is past epoch %" PRId64, path,
                    fit->options.epochs);
    return conclude(fit, head, refusal->length ? KT_ERROR_FILE : KT_OK, text_string(refusal));
}

kt_status kt_fit_resume(kt_fit *fit, const char *path) {
    if (!fit) return KT_ERROR_ARGUMENT;
    kt_status status = kt_graph_error(fit->g) ? KT_ERROR_GRAPH : check_file(fit, path);
    if (status != KT_OK) return status;
    kt_message error = {"out of memory"};
    kt_store *snapshot = new_snapshot(fit);
    status = snapshot ? kt_store_load(snapshot, path, NULL, &error) : KT_ERROR_MEMORY;
    if (status == KT_OK) {
        fit->at.batches_done = *(const int64_t *)data_of(snapshot, BATCHES);
        memcpy(fit->at.totals, data_of(snapshot, TOTALS), sizeof fit->at.totals);
        fit_report(fit);
    }
    return conclude(fit, snapshot, status, error.text);
}
