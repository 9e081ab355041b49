/* libm's sin and cos, with a memory of recent magnitudes.
 *
 * They are slow on huge arguments, and a sweep asks for each of those with both signs: once for the
 * reference, and once from the compiled code of each target. */
#ifndef TESTS_MATHS_SINUSOIDS_H
#define TESTS_MATHS_SINUSOIDS_H

double remembered_sin(double x);
double remembered_cos(double x);

#endif
