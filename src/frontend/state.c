#include "frontend/state.h"

frontend *frontend_of(kt_graph *g) {
    if (!g->frontend) g->frontend = NEW(&g->memory, frontend);
    return g->frontend;
}

tensor_notes *notes_of(kt_tensor *x) {
    if (!x->notes) x->notes = NEW(&x->graph->memory, tensor_notes);
    return x->notes;
}
