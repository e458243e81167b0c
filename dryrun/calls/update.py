"""Adds the calls of CUDA libraries and headers to the lists in this folder.

    python dryrun/calls/update.py FOLDER...

Each FOLDER, such as a Python environment, is searched. Names are only ever added, so the lists
cover every CUDA version that they have been run on.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

# For each list: the files that it comes from, and the names in them that need a GPU. A library
# that does nothing without a handle is stopped where the handle is made.
SOURCES = {
    "runtime": (r"libcudart\.so\.\d+", r"cuda[A-Z]\w+|__cudaLaunchKernel_ptsz"),
    "driver": (r"cuda\.h", r"cu[A-Z]\w+"),
    "nvml": (r"libnvidia-ml\.so", r"nvml[A-Z]\w+"),
    "cublas": (r"libcublas(Lt)?\.so\.\d+", r"cublas(?!Lt(Legacy|_|[A-Z]{3}))[A-Z]\w+"),
    "cudnn": (r"libcudnn\.so\.\d+", r"cudnn[A-Z]\w+"),
    "nccl": (r"libnccl\.so\.\d+", r"nccl[A-Z]\w+"),
    "cupti": (r"libcupti\.so\.\d+", r"cupti[A-Z]\w+"),
    "cufft": (r"libcufft\.so\.\d+", r"cufft(?!Get(Version|Property))[A-Z]\w+"),
    "curand": (r"libcurand\.so\.\d+", r"curandCreateGenerator"),
    "cusolver": (r"libcusolver(Mg)?\.so\.\d+", r"cusolver(Dn\w+|(Sp|Rf|Mg)Create)"),
    "cusparse": (r"libcusparse(Lt)?\.so\.\d+", r"cusparse(LtInit|(?!Lt)[A-Z]\w+)"),
    "cufile": (r"libcufile\.so\.\d+", r"cuFile[A-Z]\w+"),
    "nvshmem": (r"libnvshmem_host\.so\.\d+", r"nvshmem(id_hostlib_init_attr|x_get_uniqueid)"),
}

# The real library answers these on the host, and its answer is the one that the job must see.
LEFT_TO_THE_LIBRARY = re.compile(
    r"cudaRuntimeGetVersion|cudaCreateChannelDesc"
    r"|(cublas|cublasLt|cudnn|cusparse|nccl)Get(Version|CudartVersion|Property|MaxDeviceVersion"
    r"|ErrorName|Status(Name|String)|(Last)?ErrorString)"
)


def calls_in_header(header: Path) -> set[str]:
    text = header.read_text(errors="replace")
    declared = re.findall(r"CUDAAPI\s+(cu\w+)", text)
    renamed = re.findall(r"#define\s+cu\w+\s+(?:__CUDA_API_PT..\()?(cu\w+)", text)
    per_thread = re.findall(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)", text)
    return {*declared, *renamed, *(f"{name}_{suffix.lower()}" for suffix, name in per_thread)}


def calls_in_library(library: Path) -> set[str]:
    command = ["nm", "--dynamic", "--defined-only", str(library)]
    symbols = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return set(re.findall(r" [TW] (\w+)", symbols))


def main(folders: list[str]) -> None:
    files = [file for folder in folders for file in Path(folder).rglob("*")]
    for library, (file_pattern, name_pattern) in SOURCES.items():
        listing = Path(__file__).with_name(f"{library}.txt")
        names = set(listing.read_text().split()) if listing.exists() else set()
        for file in files:
            if re.fullmatch(file_pattern, file.name):
                found = calls_in_header(file) if file.suffix == ".h" else calls_in_library(file)
                names |= {name for name in found if re.fullmatch(name_pattern, name)}
        kept = sorted(name for name in names if not LEFT_TO_THE_LIBRARY.fullmatch(name))
        listing.write_text(textwrap.fill(" ".join(kept), 100) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
