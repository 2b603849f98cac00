"""Protocols, factors, threads and errors: what every other layer may use."""
