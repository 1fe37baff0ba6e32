"""Finding out at once whether a tracking server answers. MLflow retries for four minutes."""

import os
from http import HTTPStatus

from freq_shortcuts.tracking.databases import without_credentials
from freq_shortcuts.tracking.errors import first_line
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.process_state import environment

# Three tries within about 3 s, or within about 33 s if the server lets each one time out.
_FEW_TRIES = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
}
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_A_TRY = "10"  # unless the user has set a timeout
_LONGEST_REASON = 400  # characters of MLflow's message that we quote in ours


def is_server(uri: str) -> bool:
    """Return whether a tracking URI is the address of a server."""
    return uri.startswith(("http://", "https://"))


def check_server(uri: str) -> None:
    """Refuse a tracking server that is down, or that doesn't let us in."""
    from mlflow import MlflowClient, MlflowException

    timeout = {_TIMEOUT: os.environ.get(_TIMEOUT, _SECONDS_A_TRY)}
    address = without_credentials(uri)
    try:
        with environment(**_FEW_TRIES, **timeout):
            MlflowClient(uri).search_experiments(max_results=1)
    except MlflowException as error:
        if error.get_http_status_code() in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise InputError(
                f"The MLflow server at {address} refuses access. Set MLFLOW_TRACKING_USERNAME and "
                "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
            ) from None
        without_password = str(error).replace(uri.rstrip("/"), address)
        reason = first_line(without_password, _LONGEST_REASON)
        raise InputError(
            f"The MLflow server at {address} doesn't answer. Start it, correct "
            f"MLFLOW_TRACKING_URI, or unset that to use a local store. MLflow says: {reason}"
        ) from None
