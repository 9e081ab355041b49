kt_graph *g;
kt_tensor *w, *w_in, *x, *model(kt_tensor *);
