/* Rounding a float to a byte on a microcontroller, where that is a third of an int8 layer's work.
 */
#ifndef CODEGEN_REQUANTIZE_H
#define CODEGEN_REQUANTIZE_H

#include "codegen/tile.h"

/* The value of `cast`, if it has the form that kt_quantize gives; otherwise NULL. */
cg_value emit_requantize(tile *t, const value *cast, const tile_place *place);

#endif
