/* What a training run shows in TensorBoard. Each function returns why it failed, or NULL. */
#ifndef SAMPLES_BOARD_H
#define SAMPLES_BOARD_H

#include <keratin/summary.h>

/* A zeroed one takes everything, and writes nothing. */
typedef struct {
    kt_summary *summary;
    kt_message error;
} board;

const char *board_open(board *b, const char *folder);
const char *board_scalar(board *b, const char *tag, int64_t step, double value);

/* A histogram of each variable that is not the optimizer's or the random state. */
const char *board_weights(board *b, const kt_store *variables, int64_t step);

void board_close(board *b);

#endif
