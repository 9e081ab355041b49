/* Writes the distributed model as an object file, by way of a saved graph. */
#include <stdio.h>

#include "model.h"

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    kt_graph *built = model_graph((model_options){.distributed = true}), *loaded = kt_graph_new();
    bool ok = kt_graph_save(built, argv[1], NULL) == KT_OK &&
              kt_graph_load(loaded, argv[1]) == KT_OK &&
              kt_emit_object(loaded, argv[2], KT_COMPILE(.cpu = "native")) == KT_OK;
    if (!ok) fprintf(stderr, "%s\n", kt_graph_error(kt_graph_error(built) ? built : loaded));
    kt_graph_free(built);
    kt_graph_free(loaded);
    return !ok;
}
