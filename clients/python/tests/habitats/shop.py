"""A Django site whose client is made on import. With WARM_UP it is used then, too."""

import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.http import HttpResponse
from django.urls import path

import dlock

client = dlock.Client()
if os.environ["WARM_UP"]:
    client.lock("warm-up").acquire().release()


@client.lock(lambda request, name: name, timeout=3).skip_if_busy
def query(request, name):
    # Django's usual connection is not safe among greenlets if it was imported before gevent's patch.
    with connections.create_connection("default").cursor() as cursor:
        return cursor.execute("select 'queried'").fetchone()[0]


def finish(request, text):
    client.take_over(text).release()
    return "finished"


def waiters(request, name):
    return len(client.inspect(name).queue)


def begin(request, name):
    return client.lock(name).acquire().hand_over()


def as_path(view):
    return path(f"{view.__name__}/<word>", lambda request, word: HttpResponse(str(view(request, word))))


urlpatterns = [as_path(view) for view in (query, begin, finish, waiters)]
database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(ROOT_URLCONF=__name__, DATABASES={"default": database}, DEBUG_PROPAGATE_EXCEPTIONS=True)
application = get_wsgi_application()
