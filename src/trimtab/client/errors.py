"""The one error that the client raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from trimtab.kube.errors import ApiError, KubeError


class ClientError(Exception):
    """The message is for the user. `code` is the HTTP status, such as 403 or 404, or 0 if there is none."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def as_client_errors() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise ClientError(str(error), error.code if isinstance(error, ApiError) else 0) from error
