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
            if not re.fullmatch(_REPOSITORY, name.removeprefix(HUB), re.ASCII):
                raise InputError(f"{name}: a model on the hub is named {HUB}OWNER/NAME")
        elif not os.path.isdir(name):
            on_hub = HUB + (name if re.fullmatch(_REPOSITORY, name) else "OWNER/NAME")
            raise FileNotFoundError(f"{name} is not a folder. To download a model, write {on_hub}")

    def file(self, name: str) -> Path:
        path = self._from_hub(name) if self.name.startswith(HUB) else Path(self.name, name)
        if not path.is_file():
            raise self._missing(name)
        return path

    def _from_hub(self, name: str) -> Path:
        """The file in the hub's cache. If it is there already, the hub is not asked."""
        try:
            import huggingface_hub as hub
        except ImportError as error:
            raise ImportError(
                f"{self.name}: downloading needs huggingface_hub: pip install 'npseq[pretrained]'"
            ) from error

        file = self.name.removeprefix(HUB), name
        try:
            path = hub.try_to_load_from_cache(*file, revision=self.revision)
            if not isinstance(path, str):
                # Ask once first: a download would retry a hub that is down for half a minute.
                url = hub.hf_hub_url(*file, revision=self.revision)
                hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
                path = hub.hf_hub_download(*file, revision=self.revision)
        except Exception as error:  # those of its HTTP client have no base in common with its own
            raise self._failure(name, error, hub.constants.ENDPOINT) from error
        self.revision = Path(path).parent.name  # so that all the files are of one commit
        return Path(path)

    def _failure(self, name: str, error: Exception, endpoint: str) -> OSError:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 404 and self.revision is not None:
            return self._missing(name)
        if status in (401, 403, 404):
            return FileNotFoundError(
                f"{self.name}: {endpoint} has no such model, or wants a login for it (HTTP "
                f"{status} for {name}). Check the name, or set HF_TOKEN"
            )
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return OSError(
            f"{self.name}: {name} is not cached, and cannot be fetched from {endpoint} ({cause}). "
            "Behind a firewall, set HF_ENDPOINT to a mirror"
        )

    def _missing(self, name: str) -> OSError:
        return FileNotFoundError(
            f"{self.name} has no {name}. npseq reads a model from config.json, "
            "model.safetensors and tokenizer.json"
        )
