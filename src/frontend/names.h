/* Handing out names. */
#ifndef FRONTEND_NAMES_H
#define FRONTEND_NAMES_H

#include "ir/graph.h"

/* Names of different kinds do not clash. */
typedef enum { NAME_SCOPE, NAME_PLACEHOLDER, NAME_VARIABLE, NAME_KINDS } name_kind;

/* Takes the first of "scope/name", "scope/name_1", ... that is free. NULL after an error. */
const char *names_claim(kt_graph *g, name_kind kind, const char *name);

/* Takes exactly `path`, so that names_claim passes over it. */
void names_reserve(kt_graph *g, name_kind kind, const char *path);

/* Whether a shared scope is open, where a name that is claimed may have a variable already. */
bool names_are_shared(kt_graph *g);

#endif
