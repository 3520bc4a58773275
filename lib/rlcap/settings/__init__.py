"""The types of `params.yaml`, a module for each stage. `docs/parameters.md` explains each key."""
