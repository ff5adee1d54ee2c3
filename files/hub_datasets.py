"""Loading a data set from the Hub."""

from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import hub_errors


def load_hub_dataset(repo_id: str) -> Any:
    """Return the `DatasetDict` of the repository's default configuration."""
    import datasets
    from huggingface_hub import HfApi, constants

    try:
        with hub_errors(repo_id, kind="data set"):
            # With a commit named, `datasets` talks to the Hub alone and not to its viewer service.
            revision = None if constants.HF_HUB_OFFLINE else HfApi().dataset_info(repo_id).sha
            return datasets.load_dataset(repo_id, revision=revision)
    except InputError:
        raise
    except (FileNotFoundError, RuntimeError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"Cannot read the data set {repo_id}: {error} Download the file that you need, and name it."
        ) from error
