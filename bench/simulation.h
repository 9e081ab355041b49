/* A simulation of a step on more cores than the machine has, from the time of each of its tasks.
 *
 * It knows nothing of shared caches or of the memory's bandwidth, so it shows only how well the
 * work is cut. */
#ifndef BENCH_SIMULATION_H
#define BENCH_SIMULATION_H

#include "trial.h"

typedef struct simulation simulation;

/* Runs the step on one thread, and keeps each task's best time of `rounds`. */
KT_API simulation *simulation_new(const trial *t, int32_t rounds);

KT_API void simulation_free(simulation *s);

/* The seconds of a step on 1 to 64 workers. */
KT_API double simulation_seconds(const simulation *s, int32_t workers);

/* The share of one worker's time that is spent outside parallel loops. */
KT_API double simulation_serial_share(const simulation *s);

/* Prints the `count` parts of the step that leave those workers idle for longest. */
KT_API void simulation_print_limits(const simulation *s, int32_t workers, size_t count);

#endif
