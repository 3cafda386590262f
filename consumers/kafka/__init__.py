"""The Kafka edge: the live service with its state, and reading and writing topics."""
