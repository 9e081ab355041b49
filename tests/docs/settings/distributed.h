#include <keratin/mpi.h>

kt_graph *g;
kt_tensor *loss, *x, *y;
kt_message error;
