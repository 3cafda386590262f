"""The compiled engine. docs/algorithm.md explains how its parts fit together."""
