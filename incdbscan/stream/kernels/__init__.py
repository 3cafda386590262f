"""A stream's bookkeeping, compiled: plain loops over a batch's events, whatever their keys."""
