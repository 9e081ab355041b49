/* What the random draws share with the gamma functions. */
#ifndef FRONTEND_OPS_GAMMA_H
#define FRONTEND_OPS_GAMMA_H

#include "keratin/graph.h"

/* x^a e^-x / Gamma(a + 1), in f64: the probability of a count `a` whose Poisson mean is x. */
kt_tensor *poisson_term(kt_tensor *a, kt_tensor *x);

#endif
