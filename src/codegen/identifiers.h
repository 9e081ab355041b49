/* Identifiers that C and C++ both take, made from names that may hold anything. */
#ifndef CODEGEN_IDENTIFIERS_H
#define CODEGEN_IDENTIFIERS_H

#include "keratin/base.h"
#include "support/map.h"
#include "support/text.h"

/* Identifiers that have to differ from each other. */
typedef struct name_set {
    arena *memory; /* never returns NULL */
    map taken;
} name_set;

/* Whether either language, or a common system header, has a use for the identifier. */
bool identifier_is_reserved(const char *identifier);

/* False if the set had it already. */
bool take_identifier(name_set *names, const char *identifier);

/* A new one in lower case, as like `name` as may be, or like `fallback` if nothing of it is fit. */
const char *new_identifier(name_set *names, const char *name, const char *fallback);

/* A new one in upper case, from what is an identifier already. */
const char *new_macro_name(name_set *names, const char *identifier);

/* The type that C has for one element. */
const char *c_type_name(kt_dtype dtype);

#endif
