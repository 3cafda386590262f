import subprocess
from contextlib import closing

import pytest

from consumers.kafka.connection import CLIENTS, Connection
from consumers.kafka.registry import Registry
from tests.broker import LocalBroker, free_port, require
from tests.kafka.framing import Writers
from tests.kafka.helpers import QUICK_GROUP


@pytest.fixture(params=CLIENTS)
def connection(request, broker):
    """A test that takes this runs once with each client library."""
    return Connection(broker, request.param, QUICK_GROUP)


@pytest.fixture
def client(connection):
    with closing(connection.open()) as client:
        yield client


@pytest.fixture(scope="session")
def one_client(broker):
    """For what lies wholly above the port."""
    with closing(Connection(broker, "confluent", QUICK_GROUP).open()) as client:
        yield client


@pytest.fixture
def write(registry_url):
    return Writers(registry_url)


@pytest.fixture(scope="session")
def registry(registry_url):
    return Registry(registry_url)


@pytest.fixture(scope="session")
def private_broker(tmp_path_factory):
    """A broker that tests may put ACLs on.

    At `tls_address`, alice logs in with the password `open-sesame`. She starts with no rights.
    """
    require("java", "mvn")
    directory = tmp_path_factory.mktemp("private-broker")
    store, certificate = directory / "broker.p12", directory / "broker.pem"
    keytool = ["keytool", "-keystore", store, "-storepass", "secret", "-alias", "broker"]
    names = ["-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", "-keyalg", "EC", *names], check=True, capture_output=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", certificate], check=True, capture_output=True)
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="open-sesame";'
    properties = {
        "ssl.keystore.location": store,
        "ssl.keystore.password": "secret",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
    }
    tls_address = f"127.0.0.1:{free_port()}"
    arguments = [f"--set={name}={value}" for name, value in properties.items()]
    with LocalBroker(directory, f"--listener=SASL_SSL://{tls_address}", *arguments) as broker:
        broker.tls_address, broker.certificate = tls_address, certificate
        yield broker
