"""Sends the service's pages to people."""
