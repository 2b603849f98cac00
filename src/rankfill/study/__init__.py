"""Compare methods, SVD engines and settings."""
