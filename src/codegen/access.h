/* Loading and storing vectors, whole or in part. No byte outside the active lanes is touched. */
#ifndef CODEGEN_ACCESS_H
#define CODEGEN_ACCESS_H

#include "codegen/builder.h"

typedef struct access {
    LLVMTypeRef element;
    cg_value address; /* of the first lane, or a vector with each lane's own */
    unsigned lanes;
    unsigned active; /* how many of the first lanes take part */
    cg_value guard;  /* NULL, one flag for all lanes, or a flag for each */
} access;

/* Lanes that take no part read as zero. */
cg_value cg_load_lanes(codegen *cg, access from);
void cg_store_lanes(codegen *cg, access to, cg_value stored);

/* A flag for each lane: whether it is active and passes the guard. */
cg_value cg_lane_mask(codegen *cg, unsigned lanes, unsigned active, cg_value guard);

/* Reads all that lies between the active lanes at once, and picks them out. */
cg_value cg_load_strided(codegen *cg, access from, int stride);

/* Reads four neighbouring elements at each of `lanes` addresses that lie `stride` elements apart,
 * and gives a vector for each of the four. */
void cg_load_transposed(codegen *cg, access from, cg_value stride, cg_value columns[4]);

#endif
