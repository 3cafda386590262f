"""Exact DBSCAN on data that keeps changing."""
