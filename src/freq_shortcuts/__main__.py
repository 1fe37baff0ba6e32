"""`python -m freq_shortcuts`, which takes the options of `kedro run`, in any folder."""

from pathlib import Path
from typing import Any

from freq_shortcuts.project.launching import packaged_conf, quiet_kedro


def main(*arguments: Any, **options: Any) -> Any:
    """Run `kedro run` with the command line's options. Any arguments are passed on to click.

    With no `conf/` here and no `--conf-source`, the package's own configuration is used.
    """
    has_own_conf = Path("conf/base/catalog.yml").is_file()
    quiet_kedro(Path("conf") if has_own_conf else packaged_conf())
    from kedro.framework.project import configure_project

    from freq_shortcuts.cli import run

    configure_project("freq_shortcuts")
    defaults = {} if has_own_conf else {"conf_source": str(packaged_conf()), "env": "base"}
    return run(*arguments, default_map=defaults, **options)


if __name__ == "__main__":
    main()
