/* Turns a model into the two functions that the training loop calls. */
#ifndef SAMPLES_CLASSIFIER_H
#define SAMPLES_CLASSIFIER_H

#include <keratin/keratin.h>

/* From images of (batch, 28, 28, 1), in [0, 1], to the logits of ten classes. */
typedef kt_tensor *image_model(kt_tensor *images);

/* A graph with these functions, whose batch size is chosen at run time:
 *
 *   train(images, labels, learning_rate) -> loss, with a step of Adam
 *   predict(images) -> classes */
kt_graph *classifier_graph(image_model *model);

/* A whole program: compiles the model in this process, trains it, and returns the exit status. */
int train_by_jit(image_model *model, int argc, char **argv);

/* The same for one of several ranks, with a distributed optimizer. */
int train_on_ranks(const kt_communicator *ranks, image_model *model, int argc, char **argv);

#endif
