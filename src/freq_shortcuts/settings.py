"""Kedro's settings for this project."""

from freq_shortcuts.project.launching import let_idle_threads_sleep

let_idle_threads_sleep()

# ruff: noqa: E402
from freq_shortcuts.hooks import StudyHooks
from freq_shortcuts.project.configuration import StudyConfigLoader
from freq_shortcuts.project.viz_configuration import VizConfigLoader
from freq_shortcuts.project.viz_records import is_kedro_viz

HOOKS = (StudyHooks(),)
CONFIG_LOADER_CLASS = VizConfigLoader if is_kedro_viz() else StudyConfigLoader
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    "merge_strategy": {"parameters": "soft"},
}
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-mlflow")
