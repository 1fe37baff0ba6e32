"""Running the pipelines from an installed package, with no project around them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

DATA_FOLDER = ".freq_shortcuts"


def packaged_conf() -> Path:
    """A checkout's `conf/`, or the copy that a wheel puts beside the package."""
    beside = Path(__file__).resolve().parents[2]
    checkout = beside.parent / "conf"
    return (
        checkout if beside.name == "src" and checkout.is_dir() else beside / "freq_shortcuts_conf"
    )


def run_pipeline(name: str, values: Mapping[str, Any], workspace: Path, command: str) -> Any:
    """MLflow's store and a hidden folder of data go in `workspace`. Returns the catalog."""
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(packaged_conf() / "logging.yml"))
    os.environ.setdefault("DO_NOT_TRACK", "true")
    from kedro.framework.project import configure_project, settings

    from freq_shortcuts.base.folders import check_folder
    from freq_shortcuts.project.session import StudySession

    workspace = workspace.expanduser()
    check_folder(workspace, "the workspace")
    configure_project("freq_shortcuts")
    # kedro-viz's hooks would write into whichever Kedro project lies above the working folder.
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", (*settings.DISABLE_HOOKS_FOR_PLUGINS, "kedro-viz"))
    root = workspace.resolve() / DATA_FOLDER
    root.mkdir(parents=True, exist_ok=True)
    (root / ".gitignore").write_text("*\n")
    with StudySession.create(root, False, "base", dict(values), str(packaged_conf())) as session:
        assert isinstance(session, StudySession)
        session.tracking_folder, session.command = root.parent, command
        session.run(pipeline_names=[name])
        return session.load_context().catalog
