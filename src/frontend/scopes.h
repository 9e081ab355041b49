/* What the stateless and autocast scopes do to variables. */
#ifndef FRONTEND_SCOPES_H
#define FRONTEND_SCOPES_H

#include "ir/graph.h"

/* What the innermost stateless scope has in the variable's place, or else the variable. */
kt_tensor *scopes_substitute(kt_tensor *variable);

/* The same, then converted as the autocast scope asks. */
kt_tensor *scopes_read(kt_tensor *variable);

/* Records an update in the innermost stateless scope, which must exist. Returns the value. */
kt_tensor *scopes_collect(kt_tensor *variable, kt_tensor *value);

#endif
