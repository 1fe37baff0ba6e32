"""Loading `conf/`, with every parameter checked before anything runs."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from kedro.config import MissingConfigException, OmegaConfigLoader
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.utils.config import merged
from freq_shortcuts.utils.errors import InputError

# Kedro calls this too, and older OmegaConf has nothing in its place.
_OLD_RESOLVERS = "register_new_resolver"


class StudyConfigLoader(OmegaConfigLoader):
    """Runtime parameters are laid on afterwards, so that OmegaConf can't read `${` in a path."""

    def __init__(
        self,
        conf_source: str | Path,
        env: str | None = None,
        runtime_params: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._changes = runtime_params or {}
        warnings.filterwarnings("ignore", _OLD_RESOLVERS)
        super().__init__(conf_source, env, None, **options)

    @cached_property
    def parameters(self) -> Parameters:
        try:
            stored = super().__getitem__("parameters")
        except MissingConfigException as error:
            raise InputError(f"{error} Check --env, which names a folder of conf/.") from None
        except (yaml.YAMLError, OmegaConfBaseException, ValueError, OSError) as error:
            raise InputError(
                f"A parameters file in {self.conf_source} can't be read. Save it as YAML in UTF-8, "
                f"indented with spaces, with each key once. {' '.join(str(error).split())}"
            ) from None
        return Parameters.parse(merged(merged({}, stored), self._changes))

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "parameters":
            return self.parameters.for_nodes()
        if key == "catalog":
            values = self.parameters.catalog_values()
            OmegaConf.register_new_resolver("study", lambda name: values[name], replace=True)
        return super().__getitem__(key)
