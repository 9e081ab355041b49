/* Fits y = wx + b to four points. The whole training step is one native function. */
#include <keratin/keratin.h>
#include <stdio.h>

int main(void) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4));
    kt_tensor *y = kt_placeholder(g, "y", KT_F32, KT_SHAPE(4));
    kt_tensor *w = kt_zeros(g, "w", KT_F32, KT_SCALAR);
    kt_tensor *b = kt_zeros(g, "b", KT_F32, KT_SCALAR);
    kt_tensor *loss = kt_mean(kt_square(kt_subtract(kt_add(kt_multiply(w, x), b), y)), NULL);
    kt_function(g, "step", KT_LIST(x, y), KT_LIST(w, b),
                KT_FUNCTION(.updates = kt_sgd(loss, NULL)));

    kt_module *module = kt_jit(g, NULL); /* or kt_emit_object(g, "line", NULL) */
    if (!module) fprintf(stderr, "%s\n", kt_graph_error(g));
    kt_graph_free(g);
    if (!module) return 1;

    float xs[] = {0, 1, 2, 3}, ys[] = {1, 3, 5, 7}, slope = 0, offset = 0;
    for (int i = 0; i < 2000; i++)
        kt_call(module, "step", NULL, KT_INPUTS(xs, ys), KT_OUTPUTS(&slope, &offset));
    printf("y = %.2fx + %.2f\n", slope, offset);
    kt_module_free(module);
    return 0;
}
