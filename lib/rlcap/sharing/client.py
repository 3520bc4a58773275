"""The hub's client, with each of its failures as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from rlcap.errors import UserError
from rlcap.runtime.hub import brief, quiet_hub


@contextmanager
def asking_the_hub(failure: str, if_denied: str) -> Iterator[None]:
    """The hub answers alike for what does not exist and for what the token may not see."""
    from huggingface_hub import errors

    try:
        with quiet_hub():
            yield
    except (UserError, MemoryError):
        raise
    except errors.RevisionNotFoundError:
        raise UserError(f"{failure}: it has no such revision") from None
    except Exception as error:  # its HTTP and Xet clients have no class of error in common
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        is_denied = status in (401, 403) or isinstance(error, errors.RepositoryNotFoundError)
        cause = if_denied if is_denied else brief(error.__cause__ or error)
        raise UserError(f"{failure}: {cause}") from None
