"""A run's settings: parsed once, frozen, and checked before any work starts."""
