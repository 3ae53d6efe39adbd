"""Arrays on hardware: devices and clusters, precision, blocks, top-k, ragged arrays and sparse linear algebra."""
