"""The error that a service answers with."""


class AwsError(Exception):
    """An error code with its message. The status comes from the service's model unless it is given."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
