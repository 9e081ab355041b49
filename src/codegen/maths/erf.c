/* The error function, as one polynomial below 1 and another above. */
#include "codegen/maths.h"
#include "codegen/maths/approximation.h"

/* erf(a) / a - 1 for a in [0, 1], from z = a^2 */
static cg_value excess_slope(codegen *cg, cg_value z) {
    if (is_f64(z))
        return polynomial(
            cg, z,
            COEFFICIENTS(0.12837916709551256, -0.3761263890318346, 0.11283791670942668,
                         -0.026866170642933243, 0.005223977604950391, -0.0008548325882416701,
                         0.00012055292365254793, -1.49246917505469e-05, 1.6446904015225515e-06,
                         -1.6204730070236475e-07, 1.3704692523625525e-08, -7.768606026447451e-10));
    return horner(cg, z,
                  COEFFICIENTS(0.12837914, -0.3761237, 0.11280483, -0.02671877, 0.0049251406,
                               -0.00056588236));
}

/* erfc(1 + t)^(1/4), until erf rounds to 1. The root is smooth enough to do without an exponential.
 */
static cg_value root_of_erfc(codegen *cg, cg_value t) {
    if (is_f64(t))
        return polynomial(
            cg, t,
            COEFFICIENTS(0.6297695139034098, -0.4154853221616345, 0.004315721726871373,
                         0.050890549424375146, -0.004030979480664069, -0.004930829825319456,
                         0.0007767951799863039, 0.00029611529080556014, -7.340360360293574e-05,
                         -9.499972389778788e-06, 3.6222519242002823e-06, 2.677016742265623e-07,
                         -1.4153201060606463e-07, -6.269713159887548e-09, 1.89009557705595e-09,
                         2.402381064064451e-09, -9.846632753239705e-10, 1.7838723401753296e-10,
                         -1.807257649905653e-11, 1.0046588232960283e-12, -2.4091383686921218e-14));
    return polynomial(cg, t,
                      COEFFICIENTS(0.62976956, -0.4154904, 0.0043949005, 0.05044623, -0.0028631273,
                                   -0.006544472, 0.0019955945, -0.00018631837));
}

cg_value cg_erf(codegen *cg, cg_value x) {
    cg_value a = at_most(cg, magnitude(cg, x), is_f64(x) ? 6 : 4);
    cg_value near = cg_fma(cg, a, excess_slope(cg, cg_mul(cg, a, a)), a);
    cg_value root = root_of_erfc(cg, plus(cg, a, -1));
    cg_value square = cg_mul(cg, root, root);
    cg_value far = cg_fma(cg, LLVMBuildFNeg(cg->builder, square, ""), square, cg_float_like(x, 1));
    return flip_sign(cg, cg_select(cg, is(cg, a, LLVMRealOLT, 1), near, far), bits_of(cg, x));
}
