"""Turning the Hub clients' failures into messages that name the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .errors import InputError

_LOG_IN = "Run `hf auth login`, or set HF_TOKEN"


@contextmanager
def hub_errors(repo_id: str, *, action: str = "read", kind: str = "model") -> Iterator[None]:
    """Raise `InputError` for a missing token, repository or revision, a refusal, or a lost connection.

    Args:
        action: "read" or "push".
        kind: What the message calls the repository: "model" or "data set".
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = _explain(error, pushing=action == "push")
        if reason is None:
            raise
        raise InputError(f"Cannot {action} the {kind} {repo_id}: {reason}") from error


def require_token(repo_id: str, token: str | bool | None = None) -> None:
    """Check, before any long work, that `repo_id` is a valid name and that there is a token to push with."""
    from huggingface_hub import get_token
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(repo_id)
    except ValueError as error:
        raise InputError(f"{repo_id!r} is not a repository name of the form ORG/NAME. {error}") from error
    if token is False or not ((isinstance(token, str) and token) or get_token()):
        raise InputError(f"Pushing to {repo_id} needs a Hugging Face token with write access. {_LOG_IN}.")


def already_public(repo_id: str) -> InputError:
    return InputError(
        f"{repo_id} exists and is public. To publish there, add --public. Otherwise make it private first, "
        "or choose another name."
    )


def require_write_access(api: Any, repo_id: str) -> None:
    """Raise the Hub's refusal now, not after training. `create_repo` hides it if the repository exists."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        api.auth_check(repo_id, write=True)
    except HfHubHTTPError as error:
        if error.response.status_code in (401, 403):  # A mirror may not support this check.
            raise


def _explain(error: BaseException, *, pushing: bool) -> str | None:
    from huggingface_hub import errors

    # transformers and datasets wrap the client's errors in their own, so the whole chain is searched.
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) is not None and cause not in causes:
        causes.append(cause)
    for cause in causes:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, errors.HFValidationError):
            return f"that is not a name of the form ORG/NAME. {cause}"
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return "offline mode is on. Unset HF_HUB_OFFLINE."
        if isinstance(cause, errors.RevisionNotFoundError):
            return "it has no such revision. Check the branch, tag or commit."
        if isinstance(cause, errors.GatedRepoError):
            return f"it is gated. Ask for access on its page. {_LOG_IN}."
        if isinstance(cause, errors.RepositoryNotFoundError) and not (pushing and status == 401):
            return f"it does not exist on the Hub, or it is private. Check the name. If private: {_LOG_IN}."
        if isinstance(cause, errors.LocalTokenNotFoundError) or status == 401:
            return f"the token is missing or was not accepted. {_LOG_IN}."
        if status == 403:
            needed = "write access to that organisation" if pushing else "access to it"
            return f"permission was refused. Use a token with {needed}."
        if status is not None and (status == 429 or status >= 500):
            return f"the Hub answered with status {status}. Try again later."
        if status == 400:
            return f"the Hub refused the request. {getattr(cause, 'server_message', None) or cause}"
        # By name, because the HTTP library differs between versions of huggingface_hub.
        if {base.__name__ for base in type(cause).__mro__} & {"TransportError", "ConnectionError"}:
            kept = " Nothing local has changed." if pushing else ""
            return f"the connection to the Hub failed.{kept} Check the network and try again."
    return None
