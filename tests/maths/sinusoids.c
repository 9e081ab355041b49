#include "sinusoids.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

/* Consecutive f32 values get different slots. */
enum { SLOTS = 4096 };

typedef struct {
    double magnitude, result;
} slot;

static double recall(slot *slots, double function(double), double magnitude) {
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    slot *s = &slots[(bits >> (DBL_MANT_DIG - FLT_MANT_DIG)) % SLOTS];
    if (s->magnitude != magnitude || magnitude == 0) *s = (slot){magnitude, function(magnitude)};
    return s->result;
}

double remembered_sin(double x) {
    static slot slots[SLOTS];
    return copysign(1, x) * recall(slots, sin, fabs(x));
}

double remembered_cos(double x) {
    static slot slots[SLOTS];
    return recall(slots, cos, fabs(x));
}
