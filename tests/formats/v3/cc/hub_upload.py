"""Uploads a saved model to the Hub, in one commit."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard
from huggingface_hub.errors import RepositoryNotFoundError

from .disclosure import disclosures
from .errors import is_on_the_command_line
from .hub_errors import already_public, hub_errors, require_token, require_write_access
from .saved_files import CARD_FILE, is_replaced

logger = logging.getLogger(__name__)

_SNIPPET_SOURCE = re.compile(r'^model_id = "[^"\n]*".*$', re.MULTILINE)


def open_repository(
    repo_id: str, *, private: bool | None = None, token: str | bool | None = None, create_pr: bool = False
) -> str:
    """Create the repository if it is new, and check that the token may write to it. Returns its full id.

    Unless `private` is False, a new repository is private, and an existing public one is refused.
    """
    private = private is not False
    require_token(repo_id, token)
    api = HfApi(token=token)
    with hub_errors(repo_id, action="push"):
        if private and _is_public(api, repo_id):
            raise already_public(repo_id)
        full_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if not create_pr:  # Anyone may propose a change.
            require_write_access(api, full_id)
        return full_id


def _is_public(api: HfApi, repo_id: str) -> bool:
    try:
        full_id = repo_id if "/" in repo_id else f"{api.whoami()['name']}/{repo_id}"
        return api.model_info(full_id).private is False
    except RepositoryNotFoundError:
        return False


def upload_model(
    folder: Path,
    repo_id: str,
    config: Mapping[str, Any],
    *,
    token: str | bool | None,
    revision: str | None,
    create_pr: bool,
    tags: Sequence[str],
    **commit: Any,
) -> Any:
    """Commit all the files in `folder`, which must hold one saved model and nothing else."""
    _address_card(folder / CARD_FILE, repo_id, tags)
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    api = HfApi(token=token)
    with hub_errors(repo_id, action="push"):
        if revision and not create_pr and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        found = api.model_info(repo_id, revision=revision)
        # Python shows only warnings, unless it is told otherwise.
        logger.log(
            logging.INFO if found.private and is_on_the_command_line() else logging.WARNING,
            "Uploading %s files to %s, which is %s. No row, image, report or checkpoint goes. The model "
            "holds:%s",
            len(names),
            repo_id,
            "private" if found.private else "public",
            "".join(f"\n- {line}" for line in disclosures(config)),
        )
        earlier = [file.rfilename for file in found.siblings or ()]
        operations: list[Any] = [
            *(CommitOperationDelete(name) for name in earlier if is_replaced(name) and name not in names),
            *(CommitOperationAdd(name, folder / name) for name in names),
        ]
        return api.create_commit(repo_id, operations, revision=revision, create_pr=create_pr, **commit)


def _address_card(path: Path, repo_id: str, tags: Sequence[str]) -> None:
    """Point the card's snippet at the repository, and add any tags."""
    if not path.is_file():
        return
    text = _SNIPPET_SOURCE.sub(f'model_id = "{repo_id}"', path.read_text(encoding="utf-8"))
    if tags:
        card = ModelCard(text)
        card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or ()), *tags]))
        text = card.content
    path.write_text(text, encoding="utf-8")
