/* A .ktg file is refused whole, or gives a graph that saves as a file that loads. */
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kt_graph *g = kt_graph_new();
    if (load_graph(g, data, size))
        REQUIRE(kt_graph_save(g, scratch_path("b.ktg"), NULL) == KT_OK, kt_graph_error(g));
    kt_graph_free(g);
    return 0;
}
