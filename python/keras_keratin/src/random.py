"""keras.random."""
