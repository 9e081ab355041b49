/* An ONNX model is refused by name, or imports as a graph with its function. */
#include <string.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char external_data[256];
    static bool is_written;
    if (!is_written) is_written = scratch_file("data", external_data, sizeof external_data);

    kt_graph *g = kt_graph_new();
    if (kt_onnx_import(g, scratch_file("a.onnx", data, size), NULL)) {
        REQUIRE(!kt_graph_error(g), kt_graph_error(g));
        REQUIRE(kt_graph_function(g, 0, &(kt_function_info){0}), NULL);
    } else {
        const char *error = kt_graph_error(g);
        REQUIRE(error && strstr(error, "a.onnx: "), error);
        /* Only the ending counts, since the fuzzer learns to put these words in a name. */
        REQUIRE(strcmp(strrchr(error, ':'), ": out of memory") != 0, error);
    }
    kt_graph_free(g);
    return 0;
}
