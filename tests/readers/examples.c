/* A file of examples, as `keratin train` reads it, is refused with a cause, or each epoch takes
 * each of its rows. */
#include <string.h>

#include "target.h"

static void train_on(const kt_store *examples) {
    kt_graph *g = new_classifier();
    kt_fit *run = new_run(g, examples);
    while (kt_fit_step(run)) {
    }
    const char *error = kt_graph_error(g);
    if (error) {
        REQUIRE(!strstr(error, "memory") && !strstr(error, "internal error"), error);
    } else {
        const kt_fit_progress *at = kt_fit_progress_of(run);
        int64_t rows = kt_array_buffer(kt_store_find(examples, "x"))->shape[0];
        REQUIRE(at->epoch == 2 && at->epoch_is_over, NULL);
        REQUIRE(at->training.rows + at->validation.rows == rows, NULL);
    }
    kt_fit_free(run);
    kt_graph_free(g);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kt_store *examples = kt_store_new();
    const char *path = scratch_file("examples", data, size);
    if (kt_store_import(examples, path, KT_LOAD(.add_extra = true), NULL) == KT_OK)
        train_on(examples);
    kt_store_release(examples);
    return 0;
}
