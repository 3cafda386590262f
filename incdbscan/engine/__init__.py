"""All that is private to the model: the driver, ids and indexes in Python, and the compiled `kernels`."""
