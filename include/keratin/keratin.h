/* Keratin: a tensor compiler. This header gathers the others, but for mpi.h and summary.h, whose
 * functions are in libraries of their own. */
#ifndef KERATIN_H
#define KERATIN_H

#include "keratin/activations.h"
#include "keratin/attention.h"
#include "keratin/contrib.h"
#include "keratin/control.h"
#include "keratin/ctc.h"
#include "keratin/custom.h"
#include "keratin/distributed.h"
#include "keratin/eval.h"
#include "keratin/fit.h"
#include "keratin/fourier.h"
#include "keratin/gradients.h"
#include "keratin/graph.h"
#include "keratin/image.h"
#include "keratin/index.h"
#include "keratin/inspect.h"
#include "keratin/io.h"
#include "keratin/layers.h"
#include "keratin/linalg.h"
#include "keratin/losses.h"
#include "keratin/math.h"
#include "keratin/module.h"
#include "keratin/onnx.h"
#include "keratin/optimizers.h"
#include "keratin/prim.h"
#include "keratin/quantize.h"
#include "keratin/random.h"
#include "keratin/reduce.h"
#include "keratin/runtime.h"
#include "keratin/settings.h"
#include "keratin/shape.h"
#include "keratin/stream.h"
#include "keratin/variables.h"

#endif
