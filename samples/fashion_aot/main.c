/* Trains the convnet from the object file that generate.c wrote. It links no compiler and no LLVM.
 */
#include "net.h"
#include "training.h"

#include <stdio.h>
#include <stdlib.h>

static const char *train(void *model, const batch *input, float learning_rate, float *loss) {
    net_train(model, input->count, input->images, input->labels, &learning_rate, loss);
    return net_error(model);
}

static const char *predict(void *model, const batch *input, int64_t *classes) {
    net_predict(model, input->count, input->images, classes);
    return net_error(model);
}

int main(int argc, char **argv) {
    training_plan plan;
    if (!read_plan(&plan, argc, argv)) return EXIT_FAILURE;

    const char *error = NULL;
    net *model = net_open(KT_OPEN(.flush_denormals = true, .error = &error));
    if (!model) {
        fprintf(stderr, "%s\n", error);
        return EXIT_FAILURE;
    }
    bool ok = train_and_test((classifier){model, train, predict, net_store(model)}, plan);
    net_close(model);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
