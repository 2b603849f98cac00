"""A matrix in blocks of rows on a Dask cluster. Each block is a CPU back end."""
