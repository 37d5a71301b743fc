"""Carries out each order in a greenlet, with a Client."""

from contextlib import suppress

import gevent
from gevent.fileobject import FileObjectThread
from orders import Driver

import dlock


def spawn(work, when_done):
    def run():
        # A Client's calls give nothing to await, so one step is all of the work.
        with suppress(StopIteration):
            work.send(None)

    greenlet = gevent.spawn(run)
    greenlet.link_value(lambda _: when_done(isinstance(greenlet.value, gevent.GreenletExit)))
    return lambda: greenlet.kill(block=False)


def main():
    driver = Driver(dlock.Client, spawn)
    for line in iter(FileObjectThread(0, "r").readline, ""):
        driver.obey(line)
    driver.client.close()
