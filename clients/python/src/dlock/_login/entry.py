"""Reading a kubeconfig as loosely as kubectl does. An error names a place or a field, since a value may be a secret."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from .._errors import Unavailable
from .._rules.claim import Json

T = TypeVar("T")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keeps the text of a name such as 007 or 2024-01-01."""

    def number_or_text(self, node: yaml.ScalarNode) -> object:
        with suppress(ValueError):
            if str(number := json.loads(node.value)) == node.value:
                return number
        return node.value


for _tag in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number_or_text)


def parse(content: bytes) -> list[Json]:
    """Raises ValueError."""
    try:
        # YAML has no tabs.
        documents = [json.loads(content)]
    except ValueError:
        try:
            documents = [it for it in yaml.load_all(content, _Loader) if it is not None]
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise ValueError("it is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not all(isinstance(it, dict) for it in documents):
        raise ValueError("it is not valid: a kubeconfig is a YAML mapping of clusters, users and contexts")
    return documents


def bad_kubeconfig(cause: str) -> Unavailable:
    return Unavailable(f"found no cluster ({cause}): check KUBECONFIG and the context")


@dataclass(frozen=True)
class Entry:
    """A mapping in a kubeconfig. A field that is null or empty counts as absent."""

    fields: Json = field(default_factory=dict, repr=False)
    file: Path = Path()

    def __bool__(self) -> bool:
        return bool(self.fields)

    def flag(self, key: str) -> bool:
        return self._typed(key, self.fields.get(key), bool)

    def text(self, key: str) -> str:
        return self._typed(key, self.fields.get(key), str)

    def texts(self, key: str) -> list[str]:
        return [self._typed(key, it, str) for it in self._typed(key, self.fields.get(key), list)]

    def entry(self, key: str) -> "Entry":
        return Entry(self._typed(key, self.fields.get(key), dict), self.file)

    def entries(self, key: str) -> list["Entry"]:
        return [Entry(self._typed(key, it, dict), self.file) for it in self._typed(key, self.fields.get(key), list)]

    def path(self, key: str) -> Path | None:
        """A relative one starts at the kubeconfig that has it."""
        return self.file.parent / self.text(key) if self.text(key) else None

    def content(self, key: str) -> bytes:
        """Of a field with two forms: `KEY-data` in base64, or the path `KEY`."""
        data, path = self.text(f"{key}-data"), self.path(key)
        try:
            return base64.b64decode(data) if data or not path else path.read_bytes()
        except OSError as error:
            raise Unavailable(f"cannot read the {key} {path}: {error.strerror}") from None
        except ValueError:
            raise bad_kubeconfig(f"{key}-data is not base64") from None

    def _typed(self, key: str, value: Any, kind: type[T]) -> T:
        value = str(value) if type(value) in (int, float) else kind() if value in (None, "") else value
        if not isinstance(value, kind):
            raise bad_kubeconfig(f"in {self.file}, `{key}` is missing, or has a wrong type")
        return value
