/* The file of an unfinished run is refused by name and changes nothing, or the run goes on from a
 * place that it has. */
#include <string.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static kt_graph *g;
    static kt_fit *run; /* compiled once */
    if (!run) {
        kt_store *examples = new_examples();
        run = new_run(g = new_classifier(), examples);
        REQUIRE(run, kt_graph_error(g));
        kt_store_release(examples);
    }
    const kt_fit_progress *at = kt_fit_progress_of(run), before = *at;
    if (kt_fit_resume(run, scratch_file("a.resume", data, size)) == KT_OK) {
        while (kt_fit_step(run)) {
        }
        REQUIRE(at->steps >= 0 && at->steps <= 2 * at->training.batches, NULL);
        REQUIRE(kt_graph_error(g) || (at->epoch == 2 && at->epoch_is_over), NULL);
    } else {
        REQUIRE(strstr(kt_graph_error(g), "a.resume"), kt_graph_error(g));
        REQUIRE(at->epoch == before.epoch && at->steps == before.steps, kt_graph_error(g));
    }
    kt_graph_clear_error(g);
    return 0;
}
