"""These tests need KUBECONFIG to name a namespace with an operator: run `hack/clients.sh test python`."""

import os
import uuid

import pytest

import dlock


@pytest.fixture
def client():
    assert "KUBECONFIG" in os.environ, __doc__
    with dlock.Client() as client:
        yield client


@pytest.fixture
def name():
    return f"lock-{uuid.uuid4()}"
