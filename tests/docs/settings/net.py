"""Writes the model that the manual's examples call net.ktg, and inputs for it."""

import numpy as np

import keratin as K

batch = K.named_size("batch", 64)
x = K.placeholder([batch, 4], name="x")
y = K.placeholder([batch], dtype="int32", name="y")
logits = K.dot(x, K.ones((4, 3), name="w"))
loss = K.mean(K.sparse_categorical_crossentropy(y, logits, from_logits=True))
K.function([x], [logits], name="predict")
K.function([x, y], [loss], K.sgd(loss), name="train", training=True)
K.save_graph("net.ktg")
np.save("x.npy", np.ones((5, 4)))
np.save("y.npy", np.array([0, 1, 2, 1, 0]))
