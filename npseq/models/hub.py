"""Where a checkpoint's files are: in a folder, or on the Hugging Face hub."""

import os
import re
from pathlib import Path

from npseq.errors import InputError

HUB = "hf://"
_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"


class Folder:
    """The files at hf://OWNER/NAME, or in a folder. Only the first kind of name is ever fetched."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.name = name = os.fspath(name)
        self.revision: str | None = None
        if name.startswith(HUB):
            if not re.fullmatch(_REPOSITORY, name.removeprefix(HUB)):
                raise InputError(f"{name}: a model on the hub is named {HUB}OWNER/NAME")
        elif not os.path.isdir(name):
            on_hub = HUB + (name if re.fullmatch(_REPOSITORY, name) else "OWNER/NAME")
            raise FileNotFoundError(f"{name} is not a folder. To download a model, write {on_hub}")

    def file(self, name: str) -> Path:
        path = self._download(name) if self.name.startswith(HUB) else Path(self.name, name)
        if path is None or not path.is_file():
            raise FileNotFoundError(
                f"{self.name} has no {name}. npseq reads a model from config.json, "
                "model.safetensors and tokenizer.json"
            )
        return path

    def _download(self, name: str) -> Path | None:
        """The file in the hub's cache. If it is there already, the hub is not asked."""
        try:
            from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache
        except ImportError as error:
            raise ImportError(
                f"{self.name}: downloading needs huggingface_hub: pip install 'npseq[pretrained]'"
            ) from error

        repository = self.name.removeprefix(HUB)
        try:
            path = try_to_load_from_cache(repository, name, revision=self.revision)
            if not isinstance(path, str):
                path = hf_hub_download(repository, name, revision=self.revision)
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.RepositoryNotFoundError as error:
            raise FileNotFoundError(
                f"{self.name}: the hub has no such model, or it needs a login (set HF_TOKEN)"
            ) from error
        except Exception as error:  # those of its HTTP client have no base in common with its own
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise OSError(
                f"{self.name}: {name} is not cached, and cannot be fetched from "
                f"{constants.ENDPOINT} ({cause}). Behind a firewall, set HF_ENDPOINT to a mirror"
            ) from error
        self.revision = Path(path).parent.name  # so that all the files are of one commit
        return Path(path)
