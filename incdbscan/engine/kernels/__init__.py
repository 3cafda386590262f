"""The algorithm, compiled: one idea to a file. Start with `state` and `update`."""
