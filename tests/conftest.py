import signal

pytest_plugins = ["tests.broker", "tests.browser", "tests.registry", "tests.webhook"]

# A run in the background inherits an ignored SIGINT, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)
