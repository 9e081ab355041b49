kt_graph *g;
kt_tensor *direction, *h0, *images, *inputs, *loss, *mask, *points, *w, *x;
kt_shape_rule resample_shape;
kt_op_kernel resample;
kt_gradient_rule differentiate_resample;
