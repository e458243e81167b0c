"""Keeps a dry run's zeros from reaching the Hub, an experiment tracker or an object store.

Every Python that the job starts imports this, with or without torch, so it imports next to nothing.
"""

from __future__ import annotations

import functools
import os

from _pinscope_bootstrap.import_watch import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Every other method of HfApi changes something on the Hub.
_HUB_READS = (
    *("get_", "list_", "fetch_", "inspect_", "search_", "read_", "parse_", "resolve_", "verify_"),
    *("download_", "wait_", "auth_check", "whoami", "run_as_future", "_"),
)
_HUB_READ_ENDINGS = ("_info", "_exists", "_download")
# POST also asks questions, as of an inference server, so it is let through.
_CHANGING_METHODS = ("PUT", "PATCH", "DELETE")


@functools.cache
def _note(sentence: str) -> None:
    try:
        with open(os.environ["PINSCOPE_DRY_RUN_NOTES"], "a") as notes:
            notes.write(f"publishing\t{sentence}\n")
    except (KeyError, OSError):
        pass  # a lost note must not stop the job


def _wrap(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """`replacement` gets the original function, and then the call's arguments."""
    if (original := getattr(owner, name, None)) is not None:

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)


def _skip_hub_changes(hub: Any) -> None:
    def skip(method: Any, api: Any, *args: Any, **kwargs: Any) -> Any:
        _note("The job's changes to the Hugging Face Hub were skipped.")
        repository = kwargs.get("repo_id") or next(iter(args), "dry-run/model")
        url, result = f"{api.endpoint}/{repository}", None
        if method.__name__ == "create_repo":
            result = hub.RepoUrl(url, endpoint=api.endpoint)
        elif method.__name__.startswith(("create_commit", "upload_", "delete_f")):
            result = hub.CommitInfo(f"{hub.api.endpoint}/dry-run/model/commit/0", "", "", "0")
        return api.run_as_future(lambda: result) if kwargs.get("run_as_future") else result

    for name, member in list(vars(hub.HfApi).items()):
        if callable(member) and not (
            name.startswith(_HUB_READS) or name.endswith(_HUB_READ_ENDINGS)
        ):
            _wrap(hub.HfApi, name, skip)
            # The module's functions are the methods of one instance.
            if hasattr(hub, name):
                setattr(hub, name, getattr(hub.api, name))


def _disable_wandb(wandb: Any) -> None:
    def start_disabled(start: Any, *args: Any, **kwargs: Any) -> Any:
        _note("Weights & Biases was disabled.")
        return start(*args, **{**kwargs, "mode": "disabled"})

    # WANDB_MODE is set too, but an argument would override it.
    _wrap(wandb, "init", start_disabled)


def _keep_mlflow_local(tracking: Any) -> None:
    def local_uri(find: Any, *args: Any, **kwargs: Any) -> Any:
        uri = str(find(*args, **kwargs))
        if uri.startswith(("file:", "sqlite:")) or not ("://" in uri or uri == "databricks"):
            return uri
        import tempfile

        _note("MLflow logged to a scratch folder, and not to its server.")
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        return f"file://{tempfile.gettempdir()}/dry-run-mlflow-{os.getuid()}"

    for name in ("get_tracking_uri", "_resolve_tracking_uri"):
        _wrap(tracking, name, local_uri)


def _refuse(method: str, host: object) -> None:
    _note(f"A {method} request to {host} was refused, as it could publish the job's results.")
    raise PermissionError(f"pinscope: a dry run sends no {method} request to {host}")


def _refuse_mlflow_changes(rest: Any) -> None:
    def request(send: Any, host_creds: Any, endpoint: str, method: str, **kwargs: Any) -> Any:
        if method != "GET" and "search" not in endpoint and "/get" not in endpoint:
            _refuse(method, "MLflow's server")
        return send(host_creds, endpoint, method, **kwargs)

    _wrap(rest, "http_request", request)


def _refusing_changes(
    owner: str, name: str, describe: Callable[..., tuple[str, object]]
) -> Callable[[Any], None]:
    """`describe` gets the method's arguments, and returns the HTTP method and the host."""

    def request(send: Any, *args: Any, **kwargs: Any) -> Any:
        method, host = describe(*args, **kwargs)
        if method.upper() in _CHANGING_METHODS:
            _refuse(method.upper(), host)
        return send(*args, **kwargs)

    return lambda module: _wrap(getattr(module, owner, None), name, request)


def install() -> None:
    after_import("huggingface_hub.hf_api", _skip_hub_changes)
    after_import("wandb", _disable_wandb)
    after_import("mlflow.tracking._tracking_service.utils", _keep_mlflow_local)
    after_import("mlflow.utils.rest_utils", _refuse_mlflow_changes)
    # Under requests, urllib and boto3. Cloud machines hand out their credentials after a PUT.
    after_import(
        "http.client",
        _refusing_changes(
            "HTTPConnection",
            "putrequest",
            lambda client, method, url, *_, **__: (
                "GET" if url.endswith("/latest/api/token") else method,
                client.host,
            ),
        ),
    )
    after_import(
        "aiohttp.client",
        _refusing_changes(
            "ClientSession", "_request", lambda _session, method, *_, **__: (method, "a server")
        ),
    )
    for module in ("httpx", "httpx2"):
        after_import(
            module,
            _refusing_changes(
                "Client", "send", lambda _client, request, **_: (request.method, request.url.host)
            ),
        )
