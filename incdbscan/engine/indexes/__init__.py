"""Sources of nearby groups that live in Python, and their bridge to the kernels."""
