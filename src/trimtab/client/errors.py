"""The one error that the client raises."""


class ClientError(Exception):
    """The message is for the user. `code` is the HTTP status, such as 403 or 404, or 0 if there is none."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code
