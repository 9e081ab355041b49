/* The clock, and the most that one core can compute. */
#ifndef BENCH_PEAK_H
#define BENCH_PEAK_H

#include <keratin/base.h>

KT_API double seconds_now(void);

/* The widest instruction set of this core. */
KT_API const char *peak_instruction_set(void);

/* Float32 operations a second, over some milliseconds of multiply-adds on registers. */
KT_API double measure_peak(void);

#endif
