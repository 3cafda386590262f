pytest_plugins = ["tests.broker", "tests.browser", "tests.registry", "tests.webhook"]
