kt_graph *g;
kt_tensor *frozen_product, *images, *labels, *loss, *other, *x, *model(kt_tensor *);
