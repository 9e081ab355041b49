cp "$BUILD/samples/streaming/amp.h" .
