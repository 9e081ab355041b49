/* Resolving the defaults that stand for a graph's settings. */
#ifndef FRONTEND_SETTINGS_H
#define FRONTEND_SETTINGS_H

#include "keratin/settings.h"

/* Neither returns a default. For a value outside its enum, each fails and gives the setting. */
kt_dtype settings_dtype(kt_graph *g, kt_dtype dtype);
kt_data_format settings_data_format(kt_graph *g, kt_data_format data_format);

#endif
