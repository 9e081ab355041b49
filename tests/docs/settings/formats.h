#include "net.h"

kt_graph *g;
net *m;
kt_message error;
