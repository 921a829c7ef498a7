"""What starts by itself when no Redis or model is named: a private Redis and a local model."""
