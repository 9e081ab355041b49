/* Usage: save PATH
 * Saves the graph of x * 2 + 1, through the compiler's library. */
#include <keratin/keratin.h>

int main(int argc, char **argv) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 0)));
    kt_tensor *w = kt_variable(g, "w", KT_F32, KT_SCALAR, &(float){2}, NULL);
    kt_tensor *y = kt_add(kt_multiply(x, w), kt_scalar_like(x, 1));
    kt_function(g, "apply", KT_LIST(x), KT_LIST(y), NULL);
    bool ok = argc == 2 && kt_graph_save(g, argv[1], NULL) == KT_OK;
    kt_graph_free(g);
    return !ok;
}
