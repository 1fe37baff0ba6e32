"""Kedro's settings for this project."""

from freq_shortcuts.hooks import StudyHooks
from freq_shortcuts.project.configuration import StudyConfigLoader

HOOKS = (StudyHooks(),)
CONFIG_LOADER_CLASS = StudyConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    "merge_strategy": {"parameters": "soft"},
}
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-mlflow")
