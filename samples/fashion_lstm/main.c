/* Trains an LSTM on Fashion-MNIST, reading each image as a sequence of 28 rows. */
#include "classifier.h"
#include "dataset.h"

static kt_tensor *row_reader(kt_tensor *images) {
    kt_tensor *rows = kt_squeeze(images, -1);
    return kt_nn_dense("logits", kt_nn_lstm("lstm", rows, 128, NULL).last_output, CLASS_COUNT,
                       NULL);
}

int main(int argc, char **argv) {
    return train_by_jit(row_reader, argc, argv);
}
