/* Runs during the build: writes where the tip of a jointed arm is, and the Jacobian of that. */
#include <keratin/keratin.h>

#include <stdio.h>
#include <stdlib.h>

enum { JOINTS = 3 };

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH\nWrites PATH.o and PATH.h.\n", argv[0]);
        return EXIT_FAILURE;
    }
    kt_graph *g = kt_graph_new();
    kt_tensor *angles = kt_placeholder(g, "angles", KT_F64, KT_SHAPE(JOINTS));
    kt_tensor *lengths = kt_constant(g, KT_F64, KT_SHAPE(JOINTS), (const double[]){1.0, 0.7, 0.4});
    kt_tensor *headings = kt_cumsum(angles, NULL);
    kt_tensor *x = kt_sum(kt_multiply(lengths, kt_cos(headings)), NULL);
    kt_tensor *y = kt_sum(kt_multiply(lengths, kt_sin(headings)), NULL);
    kt_tensor *tip = kt_stack(KT_LIST(x, y), NULL);

    /* Fortran is column-major, so it reads the transpose as jacobian(output, input). */
    kt_tensor *jacobian = kt_transpose(kt_jacobian(tip, angles));
    kt_function(g, "reach", KT_LIST(angles), KT_LIST(tip, jacobian), NULL);

    bool ok = kt_emit_object(g, argv[1], NULL) == KT_OK;
    if (!ok) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
