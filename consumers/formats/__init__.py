"""Bytes to Arrow tables and back. Nothing here knows what an event is."""
