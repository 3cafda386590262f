"""The applications built on the library: replay, the Kafka service, backtests and reports."""
