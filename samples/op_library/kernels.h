/* The kernels of the library's ops. An object file that uses the ops calls these by name. */
#ifndef OP_LIBRARY_KERNELS_H
#define OP_LIBRARY_KERNELS_H

#include "keratin/runtime.h"

/* Reads images between their pixels, with zeros all around them.
 *   images f32[batch, rows, columns, channels], points f32[batch, count, 2] as (x, y)
 *   -> f32[batch, count, channels] */
kt_op_kernel resample;

/* images, points, the cotangent of resample's output -> the gradients by images and by points */
kt_op_kernel resample_gradient;

/* Picks boxes by falling score, and skips each that overlaps a picked one by more than the
 * threshold, as intersection over union. The attribute is the most that it picks.
 *   boxes f32[count, 4] as (top, left, bottom, right), scores f32[count], threshold f32[]
 *   -> indices i32[most], padded with -1, and their number i32[] */
kt_op_kernel non_max_suppression;

#endif
