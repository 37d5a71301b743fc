"""These tests need KUBECONFIG to name a namespace with an operator: run `hack/clients.sh test python`."""

import json
import os
import uuid

import pytest
from cluster import kubectl

import dlock


@pytest.fixture
def client():
    assert "KUBECONFIG" in os.environ, __doc__
    with dlock.Client() as client:
        yield client


@pytest.fixture(scope="session")
def kubeconfig_text():
    return kubectl("config", "view", "--raw", "-o", "json")


@pytest.fixture
def settings(kubeconfig_text):
    """The kubeconfig, to change and write elsewhere."""
    return json.loads(kubeconfig_text)


@pytest.fixture
def name():
    return f"lock-{uuid.uuid4()}"
