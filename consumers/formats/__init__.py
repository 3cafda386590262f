"""The edge to files: events are read from them, and records and tables are written to them."""
