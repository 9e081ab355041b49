INPUT(libkeratin.so.0)
