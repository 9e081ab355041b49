/* Runs during the build: writes the convnet, its gradients and its optimizer as an object file. */
#include "classifier.h"
#include "convnet.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH\nWrites PATH.o and PATH.h.\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_graph *g = classifier_graph(convnet);
    bool ok = kt_emit_object(g, argv[1], NULL) == KT_OK;
    if (!ok) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
