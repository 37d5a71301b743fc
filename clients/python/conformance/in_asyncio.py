"""Carries out each order in a task, with an AsyncClient."""

import asyncio
import sys
import threading

from orders import Driver

import dlock


async def serve():
    loop, finished = asyncio.get_running_loop(), asyncio.Event()

    def spawn(work, when_done):
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: when_done(task.cancelled() or task.result()))
        return task.cancel

    def read_orders():
        for line in sys.stdin:
            loop.call_soon_threadsafe(driver.obey, line)
        loop.call_soon_threadsafe(finished.set)

    driver = Driver(dlock.AsyncClient, spawn)
    threading.Thread(target=read_orders, daemon=True).start()
    await finished.wait()
    await driver.client.close()


def main():
    asyncio.run(serve())
