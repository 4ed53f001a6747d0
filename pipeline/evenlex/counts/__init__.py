"""Word counts: `counter` makes tables, `store` keeps them, and `corpus` runs the whole stage."""
