"""Back ends own the observed entries and supply the primitives that methods run on."""
