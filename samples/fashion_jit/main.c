/* Trains a convnet on Fashion-MNIST, compiling it in this process. The model is in
 * common/convnet.c, and its loss and optimizer are in common/classifier.c. */
#include "classifier.h"
#include "convnet.h"

int main(int argc, char **argv) {
    return train_by_jit(convnet, argc, argv);
}
