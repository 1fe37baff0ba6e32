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

# OmegaConf warns of this function. Kedro calls it too, and older OmegaConf has no other.
_DEPRECATED_FUNCTION = "register_new_resolver"


class StudyConfigLoader(OmegaConfigLoader):
    """This loader checks the parameters, and lets the catalog refer to them as `${study:KEY}`.

    Runtime parameters are laid on afterwards, so that OmegaConf can't read `${` in a path.
    """

    def __init__(
        self,
        conf_source: str | Path,
        env: str | None = None,
        runtime_params: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self._typed = runtime_params or {}
        warnings.filterwarnings("ignore", _DEPRECATED_FUNCTION)
        super().__init__(conf_source, env, None, **options)

    @cached_property
    def parameters(self) -> Parameters:
        """The checked parameters: those of the files, with the runtime ones laid over them."""
        try:
            stored = super().__getitem__("parameters")
        except MissingConfigException as error:
            raise InputError(f"{error} Check --env, which names a folder of conf/.") from None
        except (yaml.YAMLError, OmegaConfBaseException, ValueError, OSError) as error:
            raise InputError(
                f"A parameters file in {self.conf_source} can't be read. Save it as YAML in UTF-8, "
                f"indented with spaces, with each key once. {' '.join(str(error).split())}"
            ) from None
        nested = merged({}, stored)  # a file may have dotted keys too
        return Parameters.parse(merged(nested, self._typed))

    def __getitem__(self, key: str) -> dict[str, Any]:
        """Return one kind of configuration, such as `parameters` or `catalog`."""
        if key == "parameters":
            return self.parameters.for_nodes()
        if key == "catalog":
            values = self.parameters.catalog_values()
            OmegaConf.register_new_resolver("study", lambda name: values[name], replace=True)
        return super().__getitem__(key)
