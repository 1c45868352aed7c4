"""Which device torch will use on this machine, and why, found without importing it."""

import os
import runpy
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

# The oldest NVIDIA driver that runs each major version of CUDA.
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
GPUS = "--query-gpu=name,memory.total,driver_version"
NO_GPU = "No NVIDIA GPU was found."


@dataclass(frozen=True)
class Gpu:
    name: str
    gigabytes: int
    driver: str


@dataclass(frozen=True)
class Hardware:
    """The GPUs that the driver lists, and the version of CUDA that the installed torch was built for."""

    gpus: tuple[Gpu, ...]
    cuda: str | None
    hidden: bool = False
    driver_error: str = ""

    @property
    def obstacle(self) -> str | None:
        """Why no GPU can be used, or None if one can."""
        if self.driver_error:
            return f"The NVIDIA driver does not answer: {self.driver_error}"
        if not self.gpus:
            return NO_GPU
        gpu = self.gpus[0]
        if not self.cuda:
            return f"The installed torch is built for CPUs only, so it cannot use the {gpu.name}."
        if self.hidden:
            return f"CUDA_VISIBLE_DEVICES hides the {gpu.name}."
        oldest = OLDEST_DRIVER.get(int(self.cuda.split(".")[0]), 0)
        if int(gpu.driver.split(".")[0]) < oldest:
            return (
                f"The {gpu.name} has driver {gpu.driver}, and this torch, built for CUDA {self.cuda}, needs "
                f"{oldest} or newer. Upgrade the driver, or install a torch built for an older CUDA."
            )
        return None

    def __str__(self) -> str:
        if self.obstacle:
            return f"CPU. {self.obstacle}"
        gpu, count = self.gpus[0], len(self.gpus)
        several = f"{count} × " if count > 1 else ""
        return f"GPU: {several}{gpu.name}, {gpu.gigabytes} GB, with driver {gpu.driver} and CUDA {self.cuda}."


def wastes_a_gpu(device: str) -> bool:
    """Whether a device, in the words of `Hardware`, is a CPU on a machine that has a GPU."""
    return device.startswith("CPU.") and NO_GPU not in device


def hardware() -> Hardware:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    try:
        command = ["nvidia-smi", GPUS, "--format=csv,noheader,nounits"]
        listed = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
    except OSError:
        return Hardware((), torch_cuda(), hidden)
    except subprocess.TimeoutExpired:
        return Hardware((), torch_cuda(), hidden, "nvidia-smi hangs.")
    if listed.returncode:
        said = (listed.stdout or listed.stderr).strip().partition("\n")[0]
        return Hardware((), torch_cuda(), hidden, said or "nvidia-smi fails.")
    rows = (line.rsplit(", ", 2) for line in listed.stdout.splitlines() if line.count(", ") > 1)
    # A GPU that shares the machine's memory lists none.
    gpus = (
        Gpu(name, round(int(size) / 1024) if size.isdecimal() else 0, driver) for name, size, driver in rows
    )
    return Hardware(tuple(gpus), torch_cuda(), hidden)


def processor_features() -> set[str]:
    """The words in which Linux describes the CPU, such as its maker and its instruction sets."""
    described = Path("/proc/cpuinfo")
    return set(described.read_text().split()) if described.exists() else set()


def cpu_has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and slower than float32."""
    return not processor_features().isdisjoint({"avx512_bf16", "amx_bf16"})


def torch_cuda() -> str | None:
    """`torch.version.cuda`, from a file that imports nothing of torch."""
    spec = find_spec("torch")
    return (
        runpy.run_path(str(Path(spec.origin).with_name("version.py")))["cuda"]
        if spec and spec.origin
        else None
    )
