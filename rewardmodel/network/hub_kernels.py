"""Keeps transformers from fetching and running compiled kernels, which a config.json can ask for."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest.mock import patch

from transformers.integrations import hub_kernels

# transformers' own switch. It is on by default there, and does not cover attention.
SWITCH = "USE_HUB_KERNELS"
# These fetch their kernels as late as the first forward pass.
QUANTIZATIONS = {"eetq", "fbgemm_fp8", "fp8", "metal", "mxfp4", "nvfp4"}


def allowed() -> bool:
    return os.environ.get(SWITCH, "").upper() in ("1", "ON", "TRUE", "YES")


@contextmanager
def only_if_allowed(config: Mapping[str, Any]) -> Iterator[dict[str, None]]:
    """Guard the loading of a model with this configuration. Yields arguments for `from_pretrained`."""
    if allowed():
        yield {}
        return
    if (config.get("quantization_config") or {}).get("quant_method") in QUANTIZATIONS:
        _refuse()
    # With the switch off most layers fall back to torch's code, but some fetch whatever it says.
    with (
        patch.dict(os.environ, {SWITCH: "NO"}),
        patch.object(hub_kernels, "get_kernel_hub", _refuse, create=True),
    ):
        yield {"attn_implementation": None, "experts_implementation": None}


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise ValueError(
        f"it needs compiled code from the Hub, which runs only if the operator sets {SWITCH}=YES."
    )
