/* Sizes, types, attributes and the elements of constants, as ir/print.c writes them. */
#ifndef KTG_LITERALS_H
#define KTG_LITERALS_H

#include "ir/print.h"
#include "ktg/lexer.h"

/* `sizes` maps each name to its kt_dim. */
ir_type read_type(lexer *l, const map *sizes);

/* Has exactly one value unless the form is a list. */
kt_ints read_attribute(lexer *l, const map *sizes, ir_attribute_form form);

/* Reads `(SIZE >= 0, "message")`, or the same with `=`. */
ir_requirement read_requirement(lexer *l, const map *sizes);

ir_op read_op(lexer *l);

/* Passes over a constant's elements, which come before the type that it takes to read them. */
void skip_elements(lexer *l);

/* The data of a constant. */
const void *read_elements(lexer *l, const ir_type *type);

#endif
