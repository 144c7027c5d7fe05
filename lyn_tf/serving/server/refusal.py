"""The error that clients see."""

from grpc import StatusCode

_LONGEST = 1024  # characters, since a message may quote the request


class Refusal(Exception):
    """Why a request gets no answer, with gRPC's code. REST turns that into its own status."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message[:_LONGEST] + "...TRUNCATED" * (len(message) > _LONGEST))
        self.code = code


def no_token() -> Refusal:
    return Refusal(
        "Send the token that lyn serve printed, as the header `authorization: Bearer TOKEN`",
        StatusCode.UNAUTHENTICATED,
    )
